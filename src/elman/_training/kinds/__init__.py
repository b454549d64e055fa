"""Each kind of data, read and made ready for the one trainer."""
