"""The compiler: from equations to checked, differentiated, runnable code. It knows no data."""
