"""Fitting a model to each subject of a table of trials, and simulating or comparing such fits."""
