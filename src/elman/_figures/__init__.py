"""Pictures of results, in Matplotlib."""
