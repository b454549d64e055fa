"""The public face of the compiler."""
