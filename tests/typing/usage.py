"""What a type checker knows of elman. `make lint` checks it: an ignore that is not needed fails."""

from typing import Any, assert_type

import pandas as pd

import elman

words = elman.train("english", hidden=8, weight="type", column="form")
assert_type(words.score(["a"], per_symbol=True), pd.DataFrame)
assert_type(words.sample(3, new=True), list[str])
words.score(["a"], per_sybmol=True)  # type: ignore[call-arg]
elman.train("english", hiden=8)  # type: ignore[call-overload]
elman.train("english", optimizer="adam")  # type: ignore[call-overload]
elman.train("a.txt", kind="text", fold="1/2")  # type: ignore[call-overload]

series = elman.train("a.csv", kind="series", window=8)
assert_type(series.forecast("a.csv", steps=2, missing="interpolate"), pd.DataFrame)
series.forecast("a.csv", step=2)  # type: ignore[call-arg]
elman.train("b.csv", start_from=series).forecast("b.csv", step=2)  # type: ignore[call-arg]

assert_type(elman.train([[1.0]], targets=[1]).classes, list[Any] | None)
assert_type(elman.train("a.tsv", source=1, target=2).predict(["a"], best=2), pd.DataFrame)
series.score(["a"])  # type: ignore[attr-defined]
elman.load("a.safetensors").score(["a"])
