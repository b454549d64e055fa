"""`elman.replicate`."""

import os
import textwrap
from dataclasses import asdict
from functools import partial
from importlib import import_module
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from elman._common.checks import as_path, one_of, whole_number
from elman._common.plots import save, styled
from elman._common.processes import cores, process_pool
from elman._common.progress import Reporter
from elman._studies.classics.experiment import Experiment, Results, Row

NAMES = ("xor", "letters", "word-boundaries", "lexical-classes", "reber", "memory-span")


class Replication:
    """What `elman.replicate` found. Print it for every seed's results and each verdict.

    Attributes:
        passed: Whether every check passed.
        values: The same as a dict, unrounded, with `checks`, `remarks` and `results`.

    >>> result = elman.replicate("word-boundaries", seeds=1)
    >>> result.passed == all(check["passed"] for check in result.values["checks"])
    True
    """

    def __init__(self, name: str, results: Results) -> None:
        self._experiment, self._results = experiment_named(name), results
        checks = [asdict(check) for check in self._experiment.checks(results)]
        self.passed: bool = all(check["passed"] for check in checks)
        self.values: dict[str, Any] = {
            "name": name,
            "passed": self.passed,
            "seeds": len(set(results["seed"])),
            "checks": checks,
            "remarks": list(self._experiment.remarks(results)),
            "results": [
                {key: np.asarray(value).item() for key, value in row.items() if key[0] != "_"}
                for row in results.rows
            ],
        }

    def __str__(self) -> str:
        values, checks = self.values, self.values["checks"]
        parts = [f"{self._experiment.title}, {values['seeds']} seeds", *self._tables()]
        for check in checks:
            lines = [_filled(check["claim"], "pass  " if check["passed"] else "FAIL  ")]
            for key in ("measured", "control", "threshold"):
                lines.append(_filled(check[key], f"      {key:<10} "))
            parts.append("\n".join(lines))
        parts += map(_filled, values["remarks"])
        passed = sum(check["passed"] for check in checks)
        return "\n\n".join([*parts, f"{passed} of {len(checks)} checks pass."])

    @styled()
    def figure(self) -> Figure:
        """Draws the experiment's results.

        Returns:
            A new Matplotlib figure.

        >>> figure = elman.replicate("word-boundaries", seeds=1).figure()
        >>> figure.savefig("boundaries.png", dpi=50)
        """
        figure = Figure(figsize=(8, 4.4), layout="constrained")
        figure.suptitle(self._experiment.title)
        self._experiment.draw(self._results, figure)
        return figure

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the figure.

        Args:
            path: The file to write: .svg, .pdf or .png.

        >>> elman.replicate("word-boundaries", seeds=1).save("boundaries.svg")
        """
        save(self.figure(), as_path("A figure", path))

    def _tables(self) -> list[str]:
        """A table for each setting, with a row for each seed."""
        rows, tables = self.values["results"], []
        for setting in dict.fromkeys(row["setting"] for row in rows):
            table = pd.DataFrame([row for row in rows if row["setting"] == setting])
            del table["setting"]
            if "delay" in table:
                by_delay = table.pivot_table("accuracy", "seed", "delay")
                table = by_delay.add_prefix("delay ").reset_index()
            text = table.to_string(index=False, float_format="{:.3f}".format)
            tables.append(f"{setting}\n{text}")
        return tables


def replicate(name: str, *, seeds: int | None = None, progress: bool | None = None) -> Replication:
    """Runs a classic experiment with many seeds, on all cores, and checks its claims.

    Args:
        name: "xor", "letters", "word-boundaries", "lexical-classes", "reber" or "memory-span".
        seeds: How many seeds to run, from 0 up. By default it is 10 or 20, by the experiment.
        progress: Whether to show a bar; by default, on a terminal or in a notebook.

    Returns:
        A result to print, with `passed`, `values`, `figure()` and `save(path)`.

    >>> result = elman.replicate("word-boundaries", seeds=1)
    >>> result.values["name"], result.values["seeds"]
    ('word-boundaries', 1)
    """
    experiment, reporter, rows = experiment_named(name), Reporter(progress), list[Row]()
    count = experiment.seeds if seeds is None else whole_number("seeds", seeds, most=1_000)
    size = ceil(count / ceil(count / experiment.together))
    parts = [range(first, min(first + size, count)) for first in range(0, count, size)]
    pool = process_pool(min(cores(), len(parts)))
    try:
        with reporter.showing_bar():
            reporter.count("seeds", 0, count)
            for part, found in zip(parts, pool.map(partial(_rows, name), parts), strict=True):
                rows += found
                reporter.count("seeds", part.stop, count)
    finally:
        pool.shutdown(kill_workers=True)
    return Replication(name, Results(rows))


def experiment_named(name: str) -> Experiment:
    module = one_of("The name", name, NAMES).replace("-", "_")
    experiment: Experiment = import_module(f"elman._studies.classics.{module}").EXPERIMENT
    return experiment


def _filled(text: str, label: str = "") -> str:
    indent = " " * len(label)
    return textwrap.fill(
        text, 100, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
    )


def _rows(name: str, seeds: range) -> list[Row]:
    return sorted(experiment_named(name).run(seeds), key=lambda row: row["seed"])
