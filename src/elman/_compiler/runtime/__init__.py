"""The one way to call compiled code: check the arrays, bind a program to their sizes, and call."""
