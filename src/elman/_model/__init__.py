"""A trained model: the task that it was trained on, its file, and what it can answer."""
