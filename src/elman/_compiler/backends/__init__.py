"""Two ways to run a program: the NumPy reference, and native code."""
