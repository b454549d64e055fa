"""`Trainer` against JAX: populations of tiny GRUs, and cells that are mostly pointwise.

python benchmarks/own_loss.py

Both start from the same weights, and their losses must agree before any time counts. JAX runs its
updates inside `lax.scan`, and gets its best of several unrollings, with bfloat16 or without.
elman is timed twice: with one call of `fit` for many epochs, and with a call of `step` for each.
"""

import argparse
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np

import elman
import machine

STEPS, RATE, UPDATES, EPOCHS = 100, 0.002, 10, 100
BUNDLED, CELLS = elman.Network.bundled(), Path(__file__).parent / "cells"
HEAD = """
input Z[time, batch];
param V[unit];
let logit[t, b] = sum[h](V[h] * Y[t, b, h]);
let loss = sum[t, b](softplus(logit[t, b]) - Z[t, b] * logit[t, b]) / (time * batch);
"""


@dataclass(frozen=True)
class Work:
    name: str
    cell: str  # a bundled network, or a file in cells/
    batch: int
    features: int
    members: int | None = None
    size: dict[str, int] = field(default_factory=dict)

    def arrays(self):
        """Inputs, and whether the first of them was positive a step before."""
        lead = [self.members] if self.members else []
        x = np.random.default_rng(0).normal(size=(*lead, STEPS, self.batch, self.features))
        return {"X": x.astype(np.float32), "Z": np.roll(x[..., 0] > 0, 1, -2).astype(np.float32)}

    def trainer(self, precision="auto"):
        source = BUNDLED.get(self.cell) or (CELLS / f"{self.cell}.rnn").read_text()
        return elman.Trainer(
            elman.Network(source + HEAD),
            size={"feature": self.features, **self.size},
            members=self.members,
            learning_rate=RATE,
            weight_decay=0,
            threads=1,
            precision=precision,
        )


WORKS = [
    *(Work(f"100 GRUs of {n}", "gru", 8, 3, 100, {"unit": n}) for n in (1, 2, 4, 8)),
    Work("Selective SSM, 64 × 16", "selective-ssm", 32, 16, size={"mode": 16}),
    Work("DeltaNet, 32 × 32", "deltanet", 32, 16),
    Work("Low rank, 512", "low-rank", 32, 16),
    Work("minGRU, 96", "mingru", 32, 16, size={"unit": 96}),
    Work("Spiking, 128", "spiking", 32, 16),
]


def best_times(forms, rounds):
    """Each form's best seconds for an update. They take turns, so a busy spell slows them all."""
    best = [float("inf")] * len(forms)
    for _ in range(rounds):
        for number, form in enumerate(forms):
            began = perf_counter()
            form()
            best[number] = min(best[number], (perf_counter() - began) / UPDATES)
    return best


def measure(work, rounds):
    import jax_cells

    trainer, arrays = work.trainer(), work.arrays()
    theirs = list(jax_cells.forms(work, trainer.weights, arrays, RATE, UPDATES))

    def ours():
        return np.array([trainer.step(arrays) for _ in range(UPDATES)])

    losses = ours()
    for form in theirs:
        np.testing.assert_allclose(form(), losses, rtol=5e-3)
    fitting = partial(work.trainer().fit, arrays, EPOCHS, work.batch)
    by_fit, by_step, *others = best_times([fitting, ours, *theirs], rounds)
    return by_fit * UPDATES / EPOCHS, by_step, min(others)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="rows whose name contains this")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    options = parser.parse_args()
    machine.confine(1, options.avx2)
    print(f"{machine.description()}, one thread.\n")
    print("| Work | Batch × steps | `fit`, µs | `step`, µs | JAX, µs | Against JAX |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    ratios = {"populations": [], "cells": []}
    for work in (work for work in WORKS if options.only in work.name):
        *own, theirs = measure(work, options.rounds)
        ratios["populations" if work.members else "cells"].append([theirs / each for each in own])
        times = " | ".join(f"{seconds * 1e6:,.0f}" for seconds in (*own, theirs))
        against = f"{theirs / own[0]:.1f}×, {theirs / own[1]:.1f}×"
        print(f"| {work.name} | {work.batch} × {STEPS} | {times} | {against} |", flush=True)
    for name, found in ratios.items():
        if found:
            by_fit, by_step = map(geometric_mean, zip(*found, strict=True))
            print(f"\nGeometric mean over the {name}: {by_fit:.1f}×, {by_step:.1f}×")


if __name__ == "__main__":
    main()
