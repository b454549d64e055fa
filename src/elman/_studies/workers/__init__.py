"""Handing tasks to other processes or to a Dask cluster, for sweeps and fits."""
