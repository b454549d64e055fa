"""The one trainer. It takes a program with a loss and batches of named arrays, and no more."""
