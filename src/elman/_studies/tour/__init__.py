"""`elman explain`: a tiny Elman network, number by number."""
