"""The figures of docs/fitting.md: a Q-learner for each subject, from ten starts, on one core.

    python benchmarks/fits.py NETWORK TRIALS

NETWORK is the Q-learner of that page's Speed section, and TRIALS has the columns `subject`,
`block`, `choice` and `reward`. Run nothing else beside it.
"""

import argparse
import math
import os
import resource
import subprocess
import sys
import tempfile
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import elman
import machine
from elman._training.quasi_newton import Box, minimise

STARTS = 10
BOX = Box(np.array([0.0, 0, -10]), np.array([1.0, 50, 10]))  # of rate, beta and sticky
COLUMNS = {"subject": "subject", "sequence": "block"}


def starts(seed):
    return np.random.default_rng(seed).uniform(*BOX, (STARTS, 3))


def by_subject(table):
    """For each subject: the choices as 0 and 1, the rewards, and whether a block starts."""
    table = table.assign(choice=pd.factorize(table["choice"], sort=True)[0])
    return [
        (
            rows["choice"].to_numpy(),
            rows["reward"].to_numpy(float),
            rows["block"].diff().ne(0).to_numpy(),
        )
        for _, rows in table.groupby("subject", sort=False)
    ]


def with_elman(network, table):
    return lambda: elman.fit(network, table, **COLUMNS, restarts=STARTS, threads=1).table[
        "log_likelihood"
    ]


def with_scipy(function, subjects):
    bounds = list(zip(*BOX, strict=True))

    def best(data, seed):
        ends = (minimize(function, x, data, "L-BFGS-B", True, bounds=bounds) for x in starts(seed))
        return -min(end.fun for end in ends)

    return lambda: [best(data, seed) for seed, data in enumerate(subjects)]


def with_numba(table):
    import numba

    @numba.njit(fastmath=True)
    def loss(point, choices, rewards, is_first):
        """With its gradient worked out by hand, in one pass."""
        rate, beta, sticky = point
        q, slopes, gradient = np.zeros(2), np.zeros(2), np.zeros(3)
        total = last = 0.0
        for t, choice in enumerate(choices):
            if is_first[t]:
                q[0] = q[1] = slopes[0] = slopes[1] = last = 0.0
            sign = 2.0 * choice - 1
            logit = sign * (beta * (q[1] - q[0]) + sticky * last)
            small = math.exp(-abs(logit))
            total += max(-logit, 0.0) + math.log1p(small)
            miss = sign * (small if logit > 0 else 1.0) / (1 + small)
            gradient[0] -= miss * beta * (slopes[1] - slopes[0])
            gradient[1] -= miss * (q[1] - q[0])
            gradient[2] -= miss * last
            error = rewards[t] - q[choice]
            slopes[choice] += error - rate * slopes[choice]
            q[choice] += rate * error
            last = sign
        return total, gradient

    return with_scipy(loss, by_subject(table))


def with_jax(table):
    """JAX has no bounded search, so it borrows elman's, and evaluates all the searches at once."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    subjects = by_subject(table)
    steps = max(len(choices) for choices, _, _ in subjects)
    padded = [
        [np.pad(a.astype(float), (0, steps - len(a))) for a in (*s, np.ones(len(s[0])))]
        for s in subjects
    ]
    data = jnp.array(np.transpose(padded, (2, 1, 0)))  # [trial, column, subject]

    @jax.jit
    def losses(points, owners):
        def of_all(points):
            rate, beta, sticky = points.T

            def step(state, row):
                choice, reward, is_first, counts = row[:, owners]
                q0, q1, last = (each * (1 - is_first) for each in state[:3])
                sign = 2 * choice - 1
                total = state[3] + counts * jax.nn.softplus(
                    -sign * (beta * (q1 - q0) + sticky * last)
                )
                q0 += (1 - choice) * rate * (reward - q0)
                q1 += choice * rate * (reward - q1)
                return (q0, q1, sign, total), None

            return jax.lax.scan(step, (jnp.zeros(len(points)),) * 4, data)[0][3]

        # Forward mode is the quicker, for three parameters.
        tangents = jnp.broadcast_to(jnp.eye(3)[:, None], (3, *points.shape))
        return jax.vmap(lambda each: jax.jvp(of_all, (points,), (each,)), out_axes=(None, 1))(
            tangents
        )

    def function(numbers, points):
        # Sizes are rounded up, so that few need compiling.
        rows = np.resize(np.arange(len(numbers)), 1 << (len(numbers) - 1).bit_length())
        return tuple(
            np.asarray(a)[: len(numbers)] for a in losses(points[rows], numbers[rows] // STARTS)
        )

    first = np.concatenate([starts(seed) for seed in range(len(subjects))])
    return lambda: -minimise(function, first, BOX, 1e-2).losses.reshape(-1, STARTS).min(axis=1)


def timed(works, rounds):
    """Each one's best time and its result. They take turns, after a first run that compiles."""
    results = {name: np.array(work()) for name, work in works.items()}
    times = dict.fromkeys(works, math.inf)
    for name in [*works] * rounds:
        began = perf_counter()
        works[name]()
        times[name] = min(times[name], perf_counter() - began)
    return times, results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network")
    parser.add_argument("trials")
    parser.add_argument("--avx2", action="store_true")
    options = parser.parse_args()
    machine.confine(1, options.avx2)
    network = elman.Network.load(options.network)
    table = pd.read_csv(options.trials)
    best = elman.fit(network, table, **COLUMNS, restarts=100).table["log_likelihood"].to_numpy()

    copies = pd.concat(table.assign(subject=table["subject"] + f"/{n}") for n in range(10))
    times, _ = timed({1: with_elman(network, table), 10: with_elman(network, copies)}, rounds=2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Ten times the subjects: {times[10] / times[1]:.1f} times as long, in {peak:.0f} MB")

    works = {
        "elman": with_elman(network, table),
        "Numba": with_numba(table),
        "JAX": with_jax(table),
    }
    times, results = timed(works, rounds=5)
    for name, seconds in times.items():
        short = np.sum(results[name] < best - 0.05)
        print(f"{name}: {seconds:.2f} s ({seconds / times['elman']:.1f}x), {short} subjects short")

    command = [sys.executable, "-m", "elman", "fit", options.network, options.trials, "-q"]
    command += ["--subject", "subject", "--sequence", "block", "--restarts", str(STARTS)]
    with tempfile.TemporaryDirectory() as cache:
        began = perf_counter()
        subprocess.run(
            command, check=True, capture_output=True, env=os.environ | {"ELMAN_CACHE_DIR": cache}
        )
        print(f"The whole command, with compiling: {perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
