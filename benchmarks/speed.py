"""Whole training steps against PyTorch, JAX and ONNX Runtime. Linux only.

Each contestant has a process of its own on the same cores. They take turns, and their losses
must agree before any time counts. docs/performance.md describes the method.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np

import machine
from chart import draw
from workloads import WORKS, Problem, Work

PEERS = {"torch": "PyTorch", "jax": "JAX", "onnxruntime": "ONNX Runtime"}
CHECKED_BATCHES = 20


class Contestant:
    """Lives in the contestant's own process."""

    current: "Contestant"

    @classmethod
    def enter(
        cls, name: str, work: Work, threads: int, avx2: bool, precision: str
    ) -> tuple[float, list[np.ndarray]]:
        """Returns the seconds to compile, and each form's first losses."""
        machine.confine(threads, avx2)
        self = cls.current = cls()
        module, self.problem = import_module(f"with_{name}"), Problem(work, threads, precision)
        began, self.forms = perf_counter(), []
        for form in module.forms(self.problem):
            self.forms.append((form, perf_counter() - began))
        count = min(CHECKED_BATCHES, self.problem.count)
        return self.forms[0][1], [np.array(form(count)) for form, _ in self.forms]

    @classmethod
    def time(cls) -> list[float]:
        """Seconds per symbol, for each form."""
        problem, seconds = cls.current.problem, []
        for form, _ in cls.current.forms:
            began = perf_counter()
            form(problem.count)
            seconds.append((perf_counter() - began) / problem.symbols)
        return seconds

    @classmethod
    def leave(cls) -> tuple[float, float]:
        """Symbols in a batch, and the process's peak memory in MB."""
        status = Path("/proc/self/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) / 1000
        return cls.current.problem.symbols / cls.current.problem.count, peak


@dataclass(frozen=True)
class Result:
    work: Work
    seconds: dict[str, float]  # for one batch, by contestant
    compile_seconds: dict[str, float]
    megabytes: dict[str, float]
    gflops: float

    @property
    def ratio(self) -> float | None:
        peers = [seconds for name, seconds in self.seconds.items() if name != "elman"]
        return min(peers) / self.seconds["elman"] if peers else None


def measure(
    work: Work,
    names: list[str],
    threads: int = 1,
    avx2: bool = False,
    rounds: int = 10,
    precision: str = "auto",
) -> Result:
    tolerance = 1e-3 if precision == "float32" else 1e-2
    with ExitStack() as stack:
        pools = {
            n: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for n in names
        }
        entered = {
            n: p.submit(Contestant.enter, n, work, threads, avx2, precision).result()
            for n, p in pools.items()
        }
        for name, (_, losses) in entered.items():
            for own in losses:
                np.testing.assert_allclose(own, entered["elman"][1][0], tolerance, err_msg=name)
        times = [
            {n: p.submit(Contestant.time).result() for n, p in pools.items()} for _ in range(rounds)
        ]
        left = {name: pool.submit(Contestant.leave).result() for name, pool in pools.items()}
    # The best round of the best form: on a shared machine, noise only ever adds time.
    per_symbol = {name: min(min(each[name]) for each in times) for name in names}
    return Result(
        work,
        {name: per_symbol[name] * left[name][0] for name in names},
        {name: entered[name][0] for name in names},
        {name: left[name][1] for name in names},
        work.flops_per_symbol / per_symbol["elman"] / 1e9,
    )


def row(result: Result, peak: float) -> str:
    def microseconds(name: str) -> str:
        value = result.seconds.get(name, 0) * 1e6
        return "" if not value else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    cells = [
        result.work.name,
        result.work.shape,
        *map(microseconds, ["elman", *PEERS]),
        f"**{result.ratio:.2f}×**" if result.ratio else "",
        f"{result.gflops / peak:.0%}",
        " / ".join(f"{megabytes:,.0f}" for megabytes in result.megabytes.values()),
        " / ".join(
            f"{s:.1f}" for name, s in result.compile_seconds.items() if name in ("elman", "jax")
        ),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="rows whose name and shape contain this")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=10, help="a fifth as many for the lexicon")
    parser.add_argument("--avx2", action="store_true", help="switch AVX-512 off for everyone")
    parser.add_argument("--precision", choices=["auto", "float32"], default="auto")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--chart", type=Path, help="write a chart to this file")
    options = parser.parse_args()

    machine.confine(options.threads, options.avx2)
    peak = machine.peak_gflops()
    print(
        f"{machine.description()}. Threads: {options.threads}. Peak: {peak:.0f} GFLOP/s a core.\n"
    )
    times = [f"{name}, µs" for name in ("elman", *PEERS.values())]
    columns = [
        "Work",
        "Batch × steps",
        *times,
        "Against the fastest",
        "Of float32's peak",
        "Memory, MB",
        "Compile, s",
    ]
    print(f"| {' | '.join(columns)} |\n| --- | --- |{' ---: |' * (len(columns) - 2)}")
    results = []
    for work in WORKS:
        if options.only and not any(text in f"{work.name} {work.shape}" for text in options.only):
            continue
        peers = ["torch", "jax", *([] if work.optimizer or options.avx2 else ["onnxruntime"])]
        names, rounds = (
            ["elman", *([] if options.alone else peers)],
            options.rounds if work.steps else max(1, options.rounds // 5),
        )
        # Everyone compiles afresh. PyTorch would crash on code that it cached under `--avx2`.
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(ELMAN_CACHE_DIR=cache, TORCHINDUCTOR_CACHE_DIR=cache)
            results.append(
                measure(work, names, options.threads, options.avx2, rounds, options.precision)
            )
        print(row(results[-1], peak * options.threads), flush=True)
    if ratios := [result.ratio for result in results if result.ratio and result.work.optimizer]:
        print(f"\nGeometric mean over the training rows: {geometric_mean(ratios):.2f}×")
    if options.chart:
        draw(results, PEERS, machine.description(), options.chart)


if __name__ == "__main__":
    main()
