"""The work around the kernels: scoring, sampling, short epochs, and 16 bits in a whole run.

python benchmarks/around.py [scoring] [sampling] [epochs] [memory] [precision]
"""

import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np

import elman
import machine
from elman._kinds.words.lexicon import read_lexicon

WORDS = 460_000
# Linux counts a child's peak memory from before its exec, so the command reports its own.
COMMAND = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
runpy.run_module("elman", run_name="__main__")
"""


def best(work, rounds=3):
    seconds = []
    for _ in range(rounds):
        began = perf_counter()
        work()
        seconds.append(perf_counter() - began)
    return min(seconds)


def english():
    lexicon = read_lexicon("english")
    return [lexicon.inventory.spell(word) for word in lexicon.words]


def command(*arguments):
    """The best seconds, and the peak memory in MB."""
    runs = []

    def run():
        line = [sys.executable, "-c", COMMAND, *map(str, arguments)]
        runs.append(
            subprocess.run(
                line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True
            )
        )

    return best(run), int(runs[-1].stderr.partition("VmHWM:")[2].split()[0]) / 1000


def scoring():
    import torch

    torch.set_num_threads(1)
    # Drawn from a model, so that they are in no order and few are alike.
    words = elman.train("english", network="kneser-ney", order=3).sample(WORDS, seed=0)
    steps = sum(len(word.split()) + 1 for word in words)
    for network in ("elman", "lstm"):
        model = elman.train("english", network=network, epochs=0)
        units, symbols = model.weights["readout.weight"].shape[::-1]
        columns = units * (4 if network == "lstm" else 1) + symbols
        left, right = torch.rand(4096, units), torch.rand(units, columns)
        product = best(lambda a=left, b=right: a @ b, 50) * steps / len(left)
        with tempfile.TemporaryDirectory() as name:
            model.save(path := Path(name, "model"))
            found = {}
            for count in (10, WORDS // 10, WORDS):
                (listed := Path(name, "words.txt")).write_text("\n".join(words[:count]))
                found[count] = command("score", path, listed)
        seconds = found[WORDS][0] - found[10][0]
        print(
            f"Scoring {WORDS:,} words with {network} {units}: {seconds:.1f} s, or "
            f"{seconds / product:.2f}× one product's {product:.1f} s. "
            f"{found[WORDS][1]:.0f} MB, and {found[WORDS // 10][1]:.0f} MB for a tenth as many."
        )


def sampling():
    model = elman.train(["abcdefghij" * 200] * 4, kind="text", network="lstm", hidden=128)
    with warnings.catch_warnings(action="ignore"):  # that the samples are cut off
        short, long = (
            best(lambda n=n: model.sample(10, max_length=n, temperature=0)) for n in (200, 1600)
        )
        assert len(model.sample(1, max_length=1600, temperature=0)[0]) == 1600
    print(f"Samples of 200 and 1,600 symbols: {short:.3f} and {long:.3f} s, {long / short:.1f}×.")


def epochs():
    inputs = np.random.default_rng(0).normal(size=(8, 20, 3))

    def train(copies):
        data = np.tile(inputs, (copies, 1, 1))
        options = {"epochs": 400 // copies, "batch_size": 8, "valid": 0, "hidden": 8, "threads": 1}
        return best(lambda: elman.train(data, targets=data[..., :1] / 5, **options), 20)

    many, few = train(1), train(40)
    print(f"400 updates in 400 and 10 epochs: {many:.4f} and {few:.4f} s, {many / few:.2f}×.")


def memory():
    """A reservoir, of which only a readout is observed."""
    network = elman.Network(
        elman.Network.bundled()["elman"]
        + "param V[unit]; let out[t, b] = sum[h](V[h] * Y[t, b, h]);"
    )
    shapes = {"X": (100_000, 16, 1), "W": (500, 1), "R": (500, 500), "bias": (500,), "V": (500,)}
    random = np.random.default_rng(0)
    arrays = {n: random.standard_normal(shape, np.float32) / 25 for n, shape in shapes.items()}
    tracemalloc.start()
    began = perf_counter()
    observed = network.run(arrays, "out")["out"]
    seconds, (_, peak) = perf_counter() - began, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    print(
        f"A reservoir of 500 units over 100,000 × 16 steps: {seconds:.1f} s, and {peak / 1e6:.0f} "
        f"MB, of which {observed.nbytes / 1e6:.0f} MB are observed."
    )


def precision():
    words = np.random.default_rng(0).permutation(english()).tolist()
    test, training = words[: len(words) // 10], words[len(words) // 10 :]
    for name in ("float32", "bfloat16", "int16"):
        began = perf_counter()
        model = elman.train(training, network="lstm", precision=name, progress=False)
        seconds, bits = perf_counter() - began, model.evaluate(test)["bits_per_symbol"]
        print(f"The default LSTM on English in {name}: {seconds:.1f} s, {bits:.4f} bits.")


if __name__ == "__main__":
    machine.confine(1, avx2=False)
    print(f"{machine.description()}, one thread.")
    for study in sys.argv[1:] or ("scoring", "sampling", "epochs", "memory", "precision"):
        globals()[study]()
