"""The figures of docs/mappings.md: errors, and the time of training and of decoding.

    python benchmarks/mappings.py DATA [LANGUAGE...]

DATA is a folder with `LANGUAGE_train.tsv` and `LANGUAGE_test.tsv`. Run nothing else beside it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from time import perf_counter

import elman

LANGUAGES = ("dut", "fre", "ita", "rum", "english", "german")


def timed(*arguments):
    """The seconds that the whole command takes, and what it prints."""
    began = perf_counter()
    command = [sys.executable, "-m", "elman", *map(str, arguments), "--quiet"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return perf_counter() - began, printed


def measure(data, language, folder):
    training, test = (data / f"{language}_{part}.tsv" for part in ("train", "test"))
    columns = ["--source", 1, "--target", 2]
    if training.read_text("utf-8").partition("\n")[0].count("\t") == 2:
        columns += ["--tags", 3]
    path = folder / f"{language}.safetensors"
    to_train, _ = timed("train", training, *columns, "-o", path)
    to_decode, _ = timed("predict", path, test)
    result = json.loads(timed("eval", path, test, "--json")[1])
    print(
        f"{language}: {result['word_error_rate']:.1%} word errors, "
        f"{result['symbol_error_rate']:.1%} symbol errors; {to_train:.0f} s to train, "
        f"{to_decode:.1f} s to predict {result['words']:,} words",
        flush=True,
    )
    return path


def over_seeds(data, language, folder):
    """A hundred test words say little of one network."""
    training, test = (data / f"{language}_{part}.tsv" for part in ("train", "test"))
    results = elman.sweep(training, folder / language, source=1, target=2, seeds=6, test=test)
    rates = results["test_word_error_rate"]
    print(f"{language}, six seeds: {rates.mean():.1%} ({rates.min():.0%} to {rates.max():.0%})")


def beside_pytorch(path):
    from mapping_in_torch import seconds_for_an_epoch

    model = elman.load(path)
    settings = model.settings
    pairs = [model.alphabets.spelled(pair) for pair in model.learned_pairs]
    ends = []
    elman.train(
        [pair["source"] for pair in pairs],
        targets=[pair["target"] for pair in pairs],
        epochs=4,
        valid=0,
        after_epoch=lambda _: ends.append(perf_counter()),
    )
    ours = min(later - earlier for earlier, later in pairwise(ends))
    theirs = seconds_for_an_epoch(model)
    print(f"An epoch of the {settings['epochs']}: {ours:.1f} s, and in PyTorch {theirs}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("languages", nargs="*", default=LANGUAGES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ELMAN_CACHE_DIR"] = folder  # so that the times of training include compiling
        paths = {each: measure(options.data, each, Path(folder)) for each in options.languages}
        for language in sorted(paths.keys() & {"ita", "rum"}):
            over_seeds(options.data, language, Path(folder))
        if "dut" in paths:
            beside_pytorch(paths["dut"])


if __name__ == "__main__":
    main()
