"""A network joined to what it is to learn: its layers, dropout, a readout and a loss."""
