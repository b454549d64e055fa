"""What an experiment consists of, and how its claims are judged."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

# The measurements for one setting at one seed. A key that starts with _ is only for the figure.
Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Check:
    claim: str
    measured: str
    control: str
    threshold: str
    passed: bool


class Results:
    def __init__(self, rows: Iterable[Row]) -> None:
        self.rows = list(rows)

    def of(self, setting: str, **same: object) -> "Results":
        wanted = {"setting": setting, **same}.items()
        return Results(row for row in self.rows if all(row[key] == value for key, value in wanted))

    def __getitem__(self, measure: str) -> np.typing.NDArray[Any]:
        return np.array([row[measure] for row in self.rows])

    def median(self, measure: str) -> float:
        return float(np.median(self[measure]))

    def spread(self, measure: str) -> str:
        """A measure's median and range over the rows, as text."""
        values = self[measure]
        return f"{self.median(measure):.3f} ({values.min():.3f} to {values.max():.3f})"


@dataclass(frozen=True)
class Experiment:
    title: str
    seeds: int
    run: Callable[[range], Iterable[Row]]  # every setting, at some seeds
    checks: Callable[[Results], Iterable[Check]]
    remarks: Callable[[Results], Sequence[str]]
    draw: Callable[[Results, Figure], None]
    together: int = 1  # how many seeds it is best given at once


def seed_by_seed(run: Callable[[int], Iterable[Row]]) -> Callable[[range], Iterable[Row]]:
    return lambda seeds: ({"seed": seed, **row} for seed in seeds for row in run(seed))


def in_most(
    claim: str, holds: np.typing.NDArray[Any], share: float, measured: str, control: str
) -> Check:
    """A check that passes if `holds` is true for at least the fraction `share` of the seeds."""
    needed, count = math.ceil(share * len(holds) - 1e-9), int(np.sum(holds))
    found = f"{count} of {len(holds)} seeds" + (f"; {measured}" if measured else "")
    return Check(claim, found, control, f"{needed} of {len(holds)} seeds", count >= needed)


def within(
    claim: str, value: float, control: str, least: float = -math.inf, most: float = math.inf
) -> Check:
    limits = {"at least": least, "at most": most}
    threshold = " and ".join(f"{name} {n:g}" for name, n in limits.items() if math.isfinite(n))
    measured = f"{value:.3f}".removesuffix(".000")
    return Check(claim, measured, control, threshold, bool(least <= value <= most))
