"""Reading and writing tables as people save them. It knows no network."""
