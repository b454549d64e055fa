"""What every kind builds on: the shared options, the dataset's interface, `Model` and its file."""
