"""How elman's time and memory answer to padding, threads, sizes, values and amounts. Linux only."""

import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

import elman
import with_elman
from workloads import WORKS, Problem, Work


def best_times(runs: list[Callable[[], object]], rounds: int = 9) -> list[float]:
    """Taking turns, so that a slow spell of the machine falls on all alike."""

    def seconds(run: Callable[[], object]) -> float:
        began = perf_counter()
        run()
        return perf_counter() - began

    return np.min([[seconds(run) for run in runs] for _ in range(rounds + 1)][1:], axis=0).tolist()


def per_symbol(problems: list[Problem], rounds: int = 9) -> list[float]:
    runs = [lambda p=p, run=run: run(p.count) for p in problems for run in with_elman.forms(p)]
    return [t / p.symbols for t, p in zip(best_times(runs, rounds), problems, strict=True)]


def english(work: Work, batches: int, threads: int = 1) -> Problem:
    """Real words, but not a whole epoch of them."""
    problem = Problem(work, threads)
    order = np.random.default_rng(0).permutation(len(problem.words))
    problem.use(problem.words.subset(order < batches * work.batch))
    return problem


def padding() -> Iterator[tuple[str, str]]:
    for work, batches in ((WORKS[-2], 60), (WORKS[-1], 8)):
        even = Problem(replace(work, steps=7, batches=batches))  # English words average 7.4 steps
        ragged, equal = per_symbol([english(work, batches), even])
        yield (
            f"{work.name}: symbols a second, against words of equal length",
            f"{equal / ragged:.0%}",
        )


def threads() -> Iterator[tuple[str, str]]:
    counts = (1, 2, 8)
    groups = [[Problem(WORKS[7], n) for n in counts]]
    groups += [
        [english(work, batches, n) for n in counts]
        for work, batches in ((WORKS[-1], 10), (WORKS[-2], 100))
    ]
    for problems in groups:
        one, two, many = per_symbol(problems)
        work = problems[0].work
        yield (
            f"{work.name}, {work.shape}: speed-up with 2 threads, and with 8",
            f"{one / two:.2f}×, {one / many:.2f}×",
        )


def sizes() -> Iterator[tuple[str, str]]:
    works = [
        Work("", "lstm", units, 32, 8, "adamw", 20) for units in (31, 32, 33, 96, 100, 128, 129)
    ]
    times = per_symbol([Problem(work) for work in works], rounds=30)
    rates = (f"{work.flops_per_symbol / t / 1e9:.0f}" for work, t in zip(works, times, strict=True))
    yield (
        f"LSTM, 32 × 8: GFLOP/s at {', '.join(str(w.units) for w in works)} units",
        ", ".join(rates),
    )


def denormals() -> Iterator[tuple[str, str]]:
    network = elman.Network(
        "axis time: time; axis batch: batch; axis unit; input x[time, batch]; input start[batch, "
        "unit];"
        "input rate; let h[-1, b, j] = start[b, j]; let h[t, b, j] = rate * h[t - 1, b, j] + "
        "x[t, b];"
    )
    arrays = {"x": np.zeros((2000, 4), np.float32), "start": np.ones((4, 64), np.float32)}
    fading, steady = best_times(
        [lambda r=r: network.run({**arrays, "rate": r}) for r in (0.9, 1.0)], 30
    )
    yield (
        "Time of a state that fades through the denormals, against a steady one",
        f"{fading / steady:.2f}×",
    )


def amounts() -> Iterator[tuple[str, str]]:
    base = Work("", "lstm", 64, 16, 20, "adamw", 10)
    problems = [
        Problem(work) for work in (base, replace(base, batches=100), replace(base, steps=200))
    ]
    one, words, steps = per_symbol(problems)
    yield (
        "LSTM 64: time for 10× the words, and for 10× the steps",
        f"{10 * words / one:.1f}×, {10 * steps / one:.1f}×",
    )


def measured(*arguments: object) -> tuple[float, float, str]:
    """Seconds, peak MB and output of a Python process of its own."""
    report = (
        "import atexit, sys; atexit.register(lambda: print(open('/proc/self/status').read(), "
        "file=sys.stderr));"
    )
    code, *rest = arguments
    began = perf_counter()
    result = subprocess.run(
        [sys.executable, "-c", f"{report}{code}", *map(str, rest)],
        capture_output=True,
        text=True,
        check=True,
    )
    return (
        perf_counter() - began,
        int(result.stderr.partition("VmHWM:")[2].split()[0]) / 1000,
        result.stdout,
    )


def commands() -> Iterator[tuple[str, str]]:
    def command(*arguments: object, repeats: int = 1) -> str:
        seconds, megabytes, _ = min(
            measured("import elman.__main__", *arguments) for _ in range(repeats)
        )
        return f"{seconds:.2f} s, {megabytes:.0f} MB"

    compileall.compile_dir(Path(elman.__file__).parent, quiet=1)  # as installing a wheel does
    with tempfile.TemporaryDirectory() as os.environ["ELMAN_CACHE_DIR"]:
        folder = Path(os.environ["ELMAN_CACHE_DIR"])
        model, words = folder / "english.safetensors", folder / "words.txt"
        yield "`elman --help`", command("--help", repeats=5)
        yield "`elman train english`, compiling included", command("train", "english", "-o", model)
        yield (
            "The same with `--threads 1`",
            command("train", "english", "-o", model, "--threads", 1),
        )
        drawn = elman.load(model).sample(10_000, seed=0)
        for count, repeats in ((10, 5), (100_000, 1), (1_000_000, 1)):
            words.write_text("\n".join((drawn * 100)[:count]))
            yield (
                f"`elman score` on {count:,} words",
                command("score", model, words, repeats=repeats),
            )


LAST_STATE = """
import elman, numpy as np
network, random = elman.Network.load("elman"), np.random.default_rng(0)
shapes = {"W": (128, 16), "R": (128, 128), "bias": 128}
arrays = {n: 0.05 * random.standard_normal(shape, np.float32) for n, shape in shapes.items()}
x = random.standard_normal((200_000, 8, 16), np.float32)
peak = lambda: int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 1000
before = peak()
network.run({**arrays, "X": x[:200]}, "Y_h")
compiled = peak()
network.run({**arrays, "X": x}, "Y_h")
print(f"{peak() - compiled:.1f} MB, after {compiled - before:.0f} MB for loading and running LLVM")
"""


def last_state() -> Iterator[tuple[str, str]]:
    yield (
        "Memory beyond the input for `Y_h` over 200,000 steps of 8 × 128 units",
        measured(LAST_STATE)[2].strip(),
    )


def main() -> None:
    parts = {
        part.__name__: part
        for part in (padding, threads, sizes, denormals, amounts, last_state, commands)
    }
    print("| Measure | Result |\n| --- | --- |")
    for name in sys.argv[1:] or parts:
        for measure, result in parts[name]():
            print(f"| {measure} | {result} |", flush=True)


if __name__ == "__main__":
    main()
