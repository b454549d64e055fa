"""A program as people read it: in words, as derived equations, and as a picture."""
