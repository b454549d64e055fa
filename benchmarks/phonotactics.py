"""The figures of docs/results.md.

    python benchmarks/phonotactics.py DATA [STUDY...]

DATA is a folder with the files that the page lists. Run nothing else beside it.
"""

import argparse
import random
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
from matplotlib.figure import Figure

import elman
from elman._common.plots import COLOURS, save, styled

REGIMEN = {
    "network": "elman-sigmoid",
    "hidden": 80,
    "optimizer": "sgd",
    "learning_rate": 0.05,
    "momentum": 0.7,
    "batch_size": 1,
    "schedule": "constant",
    "clip": 0,
    "dropout": 0,
    "epochs": 60,
    "patience": 60,
    "valid": 0.15,
}


def timed(data, **options):
    began = perf_counter()
    return elman.train(data, **options), perf_counter() - began


def bits(model, words):
    return model.evaluate(words)["bits_per_symbol"]


def best_baseline(training, test):
    """The order is picked on the test words, which can only flatter the baseline."""
    return min(
        (bits(elman.train(training, network="kneser-ney", order=order), test), order)
        for order in range(2, 9)
    )


def dutch(data):
    training, test = data / "dutch/mono_train.txt", data / "dutch/mono_test.txt"
    for network in ("kneser-ney", "elman", "lstm"):
        model, seconds = timed(training, network=network)
        errors = [
            model.evaluate(test, negatives=data / f"dutch/mono_negatives_{kind}.txt")
            for kind in ("random", "edit1")
        ]
        rates = " and ".join(f"{each['equal_error_rate']:.1%}" for each in errors)
        print(f"{network}: {bits(model, test):.3f} bits, errors {rates}, {seconds:.0f} s")
    print(
        "elman, seeds 0-4:", [f"{bits(elman.train(training, seed=n), test):.3f}" for n in range(5)]
    )


@styled()
def regimen(data):
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Epoch", ylabel="Held-out bits per symbol")
    for (bptt, label), colour in zip(
        {"full": "BPTT", 1: "one step"}.items(), COLOURS, strict=False
    ):
        model = elman.train(data / "dutch/mono_train.txt", bptt=bptt, ensemble=10, **REGIMEN)
        curves = np.reshape([epoch["valid_loss"] for epoch in model.history], (10, -1))
        epochs, mean = np.arange(1, curves.shape[1] + 1), curves.mean(axis=0)
        error = curves.std(axis=0, ddof=1) / np.sqrt(len(curves))
        axes.plot(epochs, mean, color=colour, label=label)
        axes.fill_between(epochs, mean - error, mean + error, color=colour, alpha=0.2, linewidth=0)
        test = model.evaluate(data / "dutch/mono_test.txt")["bits_per_symbol_by_member"]
        reached = {
            level: int(epochs[mean < level][0]) for level in (3.4, 3.3, 3.2) if mean.min() < level
        }
        print(f"{label}: first under {reached}, best {mean.min():.3f}, test {np.mean(test):.3f}")
    axes.legend()
    save(figure, Path(__file__).parents[1] / "docs/regimen.svg")


def english(data):
    training, test = data / "english/train.txt", data / "english/test.txt"
    for options in ({"hidden": 128, "epochs": 15}, {"network": "lstm", "mix": 0.5}):
        model, seconds = timed(training, **options)
        found = {k: round(v, 3) for k, v in model.evaluate(test).items() if "bits" in k}
        print(f"{options}: {found}, {seconds:.0f} s")
        _ratings(data, model.members[0])


def ratings(data):
    training = data / "english/train.txt"
    for options in ({"network": "kneser-ney", "order": 3}, {"ensemble": 5}):
        model, seconds = timed(training, **options)
        print(f"{options}: {bits(model, data / 'english/test.txt'):.3f} bits, {seconds:.0f} s")
        _ratings(data, model)
    features = data / "features/arpabet_phoible.tsv"
    for name, table in (("one-hot", None), ("features", features)):
        elman.train(training, features=table, epochs=1)  # compiles
        model, seconds = timed(training, features=table)
        print(f"{name}: {bits(model, data / 'english/test.txt'):.3f} bits, {seconds:.1f} s")
        onsets = elman.train(
            data / "english/onsets.tsv", weight="token", ensemble=5, features=table
        )
        scholes = onsets.evaluate(data / "ratings/scholes1966_onsets.tsv", ratings="rating")
        print(f"  onsets, Scholes: {_interval(scholes)} of {scholes['rated']}")


def sizes(data):
    lines = (data / "dutch/nld_latn_broad_filtered.tsv").read_text("utf-8").splitlines()
    forms = sorted({line.split("\t")[1] for line in lines})
    random.Random(0).shuffle(forms)  # the first 2,000 are for development, and are left alone
    lexicons = {
        "Dutch": (forms[4000:], forms[2000:4000]),
        "English": [
            (data / f"english/{n}.txt").read_text().splitlines() for n in ("train", "test")
        ],
    }
    for language, (words, test) in lexicons.items():
        for training in (words[:count] for count in (3_000, 10_000, 40_000)):
            model, seconds = timed(training, network="lstm")
            baseline, order = best_baseline(training, test)
            print(
                f"{language} {len(training):,}: LSTM {bits(model, test):.3f} in {seconds:.0f} s, "
                f"Kneser-Ney {order} {baseline:.3f}"
            )


def trials(data):
    """Hayes and White's items, from a row for each trial."""
    source, training = data / "ratings/hayes_white2013_trials.tsv", data / "english/train.txt"
    trigram = elman.train(training, network="kneser-ney", order=3)
    rivals = ["-maxent_penalty", {"trigram": trigram}]
    for model in (trigram, elman.train(training, ensemble=5)):
        found = model.evaluate(source, ratings="rating", participant="participant", against=rivals)
        per_symbol, ceiling = found["spearman_per_symbol"], found["ceiling"]
        print(f"{model}: {_interval(found)}, per symbol {per_symbol:.2f}, ceiling {ceiling:.2f}")
        for rival in found["against"]:
            gap = "{difference:+.2f} ({difference_low:.2f} to {difference_high:.2f})"
            print(f"  {{name}} {{spearman:.3f}}, {gap}".format(**rival))


def stimuli(data):
    words = (data / "english/train.txt").read_text().splitlines()
    model, began = elman.train(words[:15_000]), perf_counter()
    table = model.sample(10, like=words[:100], seed=0)
    gaps = table[["log_prob_gap", "neighbours_gap"]].abs().mean().round(3).to_dict()
    print(f"{table['word'].count()} pseudowords in {perf_counter() - began:.0f} s, with {gaps}")
    model, began = elman.train("english", network="kneser-ney", order=3), perf_counter()
    model.score(table["word"].dropna(), covariates=True)
    print(f"Their covariates against all of English: {perf_counter() - began:.1f} s")


def _ratings(data, model):
    daland = model.evaluate(data / "ratings/daland2011.tsv", ratings="rating", by="attestedness")
    albright = model.evaluate(data / "ratings/albright_hayes2003.tsv", ratings="rating")
    print(
        f"  Daland {_interval(daland)}, unattested {_interval(daland['groups']['unattested'])}, "
        f"Albright and Hayes {_interval(albright)}"
    )


def _interval(result):
    return "{spearman:.3f} ({spearman_low:.2f} to {spearman_high:.2f})".format(**result)


if __name__ == "__main__":
    studies = {
        study.__name__: study
        for study in (dutch, regimen, english, ratings, trials, stimuli, sizes)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", nargs="*", default=list(studies), help=", ".join(studies))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # rated items that are real words, for instance
    for name in arguments.study:
        print(f"== {name}", flush=True)
        studies[name](arguments.data)
