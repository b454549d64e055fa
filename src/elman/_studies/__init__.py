"""What is built from trained models: sweeps, the classic experiments, the tour and the report."""
