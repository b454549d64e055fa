"""Fitting a task to a lexicon."""
