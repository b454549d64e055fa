"""Holding a model's scores against people, against non-words and against the lexicon."""
