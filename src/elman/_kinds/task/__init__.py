"""A network joined to what it is to learn: its inputs, its readout and its loss."""
