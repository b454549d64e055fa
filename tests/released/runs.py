"""Seeded runs that between them use every kind of data and every part of the trainer."""

import hashlib
import json

import llvmlite
import llvmlite.binding as llvm
import numpy as np
import pandas as pd
import safetensors

import elman
from support import lexicon

WORDS = lexicon(200)
LINES = [f"the {a} {b} sat." for a in ("red", "big", "old") for b in ("cat", "dog", "hen")] * 20
FEATURES = pd.DataFrame(
    {"phone": list("ptkmnieuo"), "vowel": list("-----++++"), "place": list("abcabdefg")}
    | {"nasal": list("---++----"), "high": list("--+--+-+-"), "back": list("--+----++")}
    | {"lips": list("+--+---++")}
)
COUNTS = dict(zip(WORDS, range(1, 201), strict=True))
_STEPS = np.arange(120)
SERIES = pd.DataFrame({"year": 1900 + _STEPS, "wave": np.sin(_STEPS), "ramp": _STEPS**1.1})
INPUTS = [np.sin(np.arange(2.0 * n).reshape(n, 2) + k) * 3 for k in range(30) for n in (3, 4, 6, 7)]
BITS = np.resize([1.0, 1, 0, 0, 1], 101)

RUNS = {
    "words": (WORDS, {}),
    "words, stacked": (WORDS, {"network": "lstm", "layers": 2, "ensemble": 2, "threads": 2}),
    "words, classic": (
        WORDS,
        {"network": "jordan", "optimizer": "sgd", "loss": "squared", "bptt": 1, "clip": 0}
        | {"schedule": "constant", "initial_range": 0.5, "freeze": "bias", "valid": 0},
    ),
    "words, features": (WORDS, {"features": FEATURES, "initial_context": 0.5, "fold": "2/4"}),
    "words, mixed": (
        COUNTS,
        {"network": "gru", "weight": "token", "mix": 0.3, "seed": 3, "valid": WORDS[::9]},
    ),
    "words, n-grams": (WORDS, {"network": "kneser-ney"}),
    "text": (LINES, {"kind": "text", "network": "gru", "schedule": "cosine"}),
    "text, words": (LINES, {"kind": "text", "tokens": "words", "update_every": 6, "bptt": 3}),
    "series": (SERIES, {"kind": "series", "window": 8}),
    "vectors": (INPUTS, {"targets": [x[:, 0].cumsum() for x in INPUTS], "patience": 1}),
    "vectors, classes": (
        INPUTS,
        {"targets": [bool(x[0, 1] > 0) for x in INPUTS], "network": "bidirectional"},
    ),
    "vectors, stream": (
        [BITS[:-1]],
        {"targets": [BITS[1:]], "update_every": 3, "readout": "sigmoid", "reduction": "sum"}
        | {"optimizer": "sgd", "momentum": 0.5, "batch_size": 2},
    ),
}


def machine():
    """All that the last digits of a result depend on."""
    features = hashlib.sha256(llvm.get_host_cpu_features().flatten().encode()).hexdigest()[:8]
    return f"{llvm.get_host_cpu_name()} {features}, {llvmlite.__version__}, {np.__version__}"


def result(name, folder, train=elman.train):
    data, options = RUNS[name]
    small = {} if options.get("network") == "kneser-ney" else {"hidden": 7, "epochs": 3}
    model = train(data, **small | options)
    if train is not elman.train:  # the release recorded neither these settings nor the data
        model._held_out, model._tail = {}, None
        model._trained.summary.clear()
        for setting in ("precision", "refit"):
            model._trained.settings.pop(setting, None)
    model.save(folder / "model")
    with safetensors.safe_open(folder / "model", "numpy") as file:
        checksum = json.loads(file.metadata()["elman"])["checksum"]
    numbers = [record[key] for record in model.history for key in ("train_loss", "valid_loss")]
    numbers += [np.abs(values).mean() for values in model.weights.values()]
    if model.kind == "series":
        numbers += model.forecast(data, 2)["wave"].tolist()
    elif model.kind == "vectors":
        numbers.append(model.evaluate(data, options["targets"])["rmse"])
    else:
        numbers += model.score(list(data)[:2])["log_prob"].tolist()
    return {"checksum": checksum, "numbers": [float(f"{n or 0:.7g}") for n in numbers]}
