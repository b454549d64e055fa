"""Models of trials, and simulated subjects, for the tests of `fit`."""

from functools import cache

import numpy as np
import pandas as pd

import elman

AXES = "axis trial: time; axis block: batch;"
LEARNER = elman.Network(f"""{AXES} axis arm = 2;
    input choice[trial, block]: arm; input reward[trial, block]; input chance[block, arm];
    param rate in 0..1; param heat in 0..20;
    let Q[-1, b, a] = 0.5;
    let surprise[t, b] = reward[t, b] - Q[t - 1, b, choice[t, b]];
    let Q[t in 0..trial, b, a] = Q[t - 1, b, a] + (a == choice[t, b]) * rate * surprise[t, b];
    choice[t, b] ~ categorical_logit[a](heat * Q[t - 1, b, a]);
    reward[t, b] ~ bernoulli(chance[b, choice[t, b]]);
""")
NORMAL = elman.Network(
    f"{AXES} input y[trial, block]; param mean; param sd in 0.001..; y[t, b] ~ normal(mean, sd);"
)
BY = {"subject": "who", "sequence": "block"}


def design(blocks=6, trials=40):
    """Blocks of unequal lengths, in which the better arm takes turns."""
    block = np.arange(blocks).repeat(trials + 3 * np.arange(blocks))
    return pd.DataFrame(
        {"block": block, "chance_0": 0.3 + 0.4 * (block % 2), "chance_1": 0.7 - 0.4 * (block % 2)}
    )


def truth(subjects):
    random = np.random.default_rng(0)
    rate, heat = random.uniform((0.15, 2), (0.6, 6), (subjects, 2)).T
    return pd.DataFrame({"who": [f"p{9 - n}" for n in range(subjects)], "rate": rate, "heat": heat})


@cache
def _played(subjects):
    table = elman.simulate(LEARNER, design(), truth(subjects), **BY)
    return table.assign(choice=np.array(["left", "right"])[table["choice"]])


def played(subjects=5):
    return _played(subjects).copy()


def by_hand(rows, rate, heat):
    """The learner's log-likelihood and surprise at each of one subject's trials."""
    found = []
    for _, block in rows.groupby("block", sort=False):
        q = np.full(2, 0.5)
        for choice, reward in zip(block["choice"] == "right", block["reward"], strict=True):
            arm = int(choice)
            found.append((heat * q[arm] - np.logaddexp(*heat * q), reward - q[arm]))
            q[arm] += rate * (reward - q[arm])
    return np.array(found).T
