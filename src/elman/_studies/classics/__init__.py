"""`elman replicate`: the classic experiments, each over many seeds."""
