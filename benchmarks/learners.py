"""101 Q-learners, each fitted to one subject's ragged blocks of trials.

python benchmarks/learners.py TRIALS.csv

The file has the columns subject, block, choice and reward. docs/performance.md says where from.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import elman
import machine
from own_loss import CELLS, EPOCHS, UPDATES, best_times


def arrays_of(path):
    """The arrays as [subject, trial, block], and the lengths as [subject, block]."""
    trials = pd.read_csv(path)
    subject, block, choice = (pd.factorize(trials[n])[0] for n in ("subject", "block", "choice"))
    trial = trials.groupby(["subject", "block"]).cumcount().to_numpy()
    shape = (subject.max() + 1, trial.max() + 1, block.max() + 1)
    arrays = {"choice": np.zeros(shape, np.int32), "reward": np.zeros(shape, np.float32)}
    arrays["choice"][subject, trial, block] = choice
    arrays["reward"][subject, trial, block] = trials["reward"]
    lengths = np.zeros(shape[::2], np.int64)
    np.add.at(lengths, (subject, block), 1)
    return arrays, lengths


def trainer(lengths):
    return elman.Trainer(CELLS / "q-learning.rnn", members=len(lengths), threads=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=Path)
    parser.add_argument("--avx2", action="store_true", help="use nothing beyond AVX2")
    options = parser.parse_args()
    machine.confine(1, options.avx2)
    arrays, lengths = arrays_of(options.trials)
    stepped, fitted = trainer(lengths), trainer(lengths)
    forms = [
        lambda: [stepped.step(arrays, lengths) for _ in range(UPDATES)],
        partial(fitted.fit, arrays, EPOCHS, lengths=lengths),
    ]
    by_step, by_fit = best_times(forms, 7)
    for name, seconds in (("step", by_step), ("fit", by_fit * UPDATES / EPOCHS)):
        each = seconds / lengths.sum() * 1e9
        print(f"{name}: {seconds * 1e6:,.0f} µs for an update, or {each:.1f} ns for a trial")


if __name__ == "__main__":
    main()
