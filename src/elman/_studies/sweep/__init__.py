"""Many trials of `train`, on this machine or on a cluster, kept in a folder."""
