"""The figures of docs/sweeps.md. Run nothing else beside it.

python benchmarks/sweeps.py WORDS.txt
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import pandas as pd
import psutil

import elman

SIZES, SEEDS = (20, 40, 80), 20


def command(data, folder, *options):
    return [sys.executable, "-m", "elman", "sweep", data, "-o", folder, "-q", *map(str, options)]


def with_elman(data, scratch):
    options = [word for size in SIZES for word in ("--hidden", size)]
    environment, began = {**os.environ, "ELMAN_CACHE_DIR": f"{scratch}/cache"}, perf_counter()
    line = command(data, f"{scratch}/study", *options, "--seeds", SEEDS)
    subprocess.run(line, env=environment, check=True, stdout=subprocess.DEVNULL)
    seconds, results = perf_counter() - began, pd.read_csv(f"{scratch}/study/results.csv")
    means = results.groupby("hidden")["bits_per_symbol"].mean().round(3).to_dict()
    print(f"elman, compiling included: {seconds:.1f} s; held-out bits {means}", flush=True)
    return [elman.load(f"{scratch}/study/{name}") for name in results["model"]]


def torch_trial(words, symbols, units, epochs, settings):
    """nn.RNN on padded one-hot batches. It has no recurrent dropout, so it does a little less."""
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    torch.manual_seed(settings["seed"])
    lengths = torch.tensor([len(word) + 1 for word in words])
    rows = [torch.tensor([0, *word, 0]) for word in words]
    padded = torch.nn.utils.rnn.pad_sequence(rows, padding_value=-100)
    one_hot = functional.one_hot(padded.clamp(min=0), symbols).float()
    order = torch.randperm(len(words))
    held_out, training = order[: settings["held_out"]], order[settings["held_out"] :]
    cell, readout = torch.nn.RNN(symbols, units), torch.nn.Linear(units, symbols)
    parameters = [*cell.parameters(), *readout.parameters()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=settings["weight_decay"], fused=True)

    def loss(chosen, dropout):
        steps = int(lengths[chosen].max())
        logits = readout(functional.dropout(cell(one_hot[:steps, chosen])[0], dropout))
        return functional.cross_entropy(
            logits.flatten(0, 1), padded[1 : steps + 1, chosen].flatten()
        )

    best, done, total = np.inf, 0, settings["epochs"] * -(-len(training) // settings["batch_size"])
    for _ in range(epochs):
        for batch in training[torch.randperm(len(training))].split(settings["batch_size"]):
            share = min(1, (done := done + 1) / (0.03 * total)) * (1 - done / total)
            optimiser.param_groups[0]["lr"] = settings["learning_rate"] * share
            optimiser.zero_grad()
            loss(batch, settings["dropout"]).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1)
            optimiser.step()
        with torch.no_grad():
            best = min(best, loss(held_out, 0).item() / np.log(2))
    return best


def with_torch(models):
    trials = [
        (list(m.training_words), len(m.symbols), len(m.weights["R"]), len(m.history), m.settings)
        for m in models
    ]
    began = perf_counter()
    with multiprocessing.get_context("spawn").Pool(len(os.sched_getaffinity(0))) as pool:
        bits = np.reshape(pool.starmap(torch_trial, trials, 1), (len(SIZES), -1)).mean(axis=1)
    print(f"PyTorch, as many epochs: {perf_counter() - began:.1f} s; held-out bits {bits.round(3)}")


def jax_trials(words, symbols, units, epochs, settings):
    """All seeds in one `vmap`, with an epoch's updates in one scan, and lookups for the inputs."""
    import jax
    import jax.numpy as jnp

    steps, size, keep = max(map(len, words)) + 1, settings["batch_size"], 1 - settings["dropout"]
    padded = jnp.array([[0, *word, 0, *[-1] * (steps - 1 - len(word))] for word in words])
    updates = (len(words) - settings["held_out"]) // size
    shapes = {"W": (symbols, units), "R": (units, units), "V": (units, symbols)}
    shapes |= {"b": (units,), "c": (symbols,)}

    def loss(w, rows, key=None):
        def step(hidden, seen):
            hidden = jnp.tanh(w["W"][seen] + hidden @ w["R"] + w["b"])
            return hidden, hidden

        states = jax.lax.scan(step, jnp.zeros((len(rows), units)), rows.T[:-1], unroll=True)[1]
        if key is not None:
            states *= jax.random.bernoulli(key, keep, states.shape) / keep
        chances, wanted = jax.nn.log_softmax(states @ w["V"] + w["c"]), rows.T[1:]
        picked = jnp.take_along_axis(chances, wanted[..., None], -1)[..., 0]
        return -(picked * (wanted >= 0)).sum() / (wanted >= 0).sum()

    def update(carry, batch):
        w, means, squares, done = carry
        g, done = jax.grad(loss)(w, *batch), done + 1
        scale = jnp.minimum(1, jax.lax.rsqrt(sum((each**2).sum() for each in g.values())))
        total = settings["epochs"] * updates
        rate = (
            settings["learning_rate"] * jnp.minimum(1, done / (0.03 * total)) * (1 - done / total)
        )
        means = {n: 0.9 * means[n] + 0.1 * scale * g[n] for n in w}
        squares = {n: 0.999 * squares[n] + 0.001 * (scale * g[n]) ** 2 for n in w}
        moves = {
            n: means[n] / (1 - 0.9**done) / (jnp.sqrt(squares[n] / (1 - 0.999**done)) + 1e-8)
            for n in w
        }
        w = {n: w[n] - rate * (moves[n] + settings["weight_decay"] * w[n]) for n in w}
        return (w, means, squares, done), None

    def trial(key):
        first, splitting, later = jax.random.split(key, 3)
        keys, reach = jax.random.split(first, len(shapes)), units**-0.5
        w = {
            n: jax.random.uniform(k, s, minval=-reach, maxval=reach)
            for (n, s), k in zip(shapes.items(), keys, strict=True)
        }
        held_out, training = jnp.split(
            jax.random.permutation(splitting, padded), [settings["held_out"]]
        )

        def epoch(carry, key):
            batches = jax.random.permutation(key, training)[: updates * size].reshape(
                updates, size, -1
            )
            carry = jax.lax.scan(update, carry, (batches, jax.random.split(key, updates)))[0]
            return carry, loss(carry[0], held_out)

        zeros = jax.tree.map(jnp.zeros_like, w)
        return jax.lax.scan(epoch, (w, zeros, zeros, 0.0), jax.random.split(later, epochs))[1].min()

    return float(
        jax.jit(jax.vmap(trial))(jax.random.split(jax.random.key(0), SEEDS)).mean()
    ) / np.log(2)


def with_jax(models):
    began, bits = perf_counter(), []
    for first in range(0, len(models), SEEDS):
        m, epochs = models[first], round(np.mean([len(m.history) for m in models[first:][:SEEDS]]))
        bits.append(
            jax_trials(
                list(m.training_words), len(m.symbols), len(m.weights["R"]), epochs, m.settings
            )
        )
    seconds = perf_counter() - began
    print(f"JAX, compiling included: {seconds:.1f} s; held-out bits {np.round(bits, 3)}")


def a_thousand(data, scratch):
    folder, marks = Path(scratch, "thousand"), []
    line = command(data, folder, "--hidden", 20, "--epochs", 2, "--seeds", 1000)
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        parent = psutil.Process(process.pid)
        for count in (20, 200, 400, 600, 800, 980):
            while len(list(folder.glob("trials/*.json"))) < count:
                sleep(0.05)
            memory = sum(p.memory_info().rss for p in (parent, *parent.children()))
            marks.append((count, perf_counter(), memory / 2**20))
    counts, times, sizes = np.transpose(marks)
    pace = (1000 * np.diff(times) / np.diff(counts)).round()
    print(
        f"1,000 short trials, by fifths: {pace} ms each; {sizes[1:].round()} MB in all", flush=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        trained = with_elman(sys.argv[1], scratch)
        a_thousand(sys.argv[1], scratch)
        with_torch(trained)
        with_jax(trained)
