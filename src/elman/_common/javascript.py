"""Data for the scripts of pages and modules."""

import json


def as_json(value: object) -> str:
    """JSON that may stand in a page's script. NaN is refused, since no browser parses it."""
    text = json.dumps(value, default=lambda array: array.tolist(), allow_nan=False)
    return text.replace("<", "\\u003c")
