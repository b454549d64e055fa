"""What a fit has found for each subject, as a table and in a file. It holds no trials."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.archive import Arrays, Header, Part, expect, under
from elman._common.arrays import Integers, Reals
from elman._common.checks import one_of, seed_number, whole_number
from elman._common.errors import ElmanError
from elman._compiler.network.network import Network
from elman._studies.fitting.curvature import Verdict
from elman._studies.fitting.inputs import Form
from elman._studies.fitting.roles import Parameters, Roles
from elman._studies.fitting.study import ADAMW, BFGS, Result, Settings, Study
from elman._studies.fitting.trials import counted

KIND = "fits"
_ARRAYS = ("points", "log_likelihoods", "held_out", "counts", "skipped")
_MEASURES = """
    log_likelihood n skipped k aic bic converged at_bound undetermined message
    held_out_log_likelihood
"""


@dataclass(frozen=True)
class Estimates:
    """Each array has a first axis of subjects. A subject with a message has no fit."""

    roles: Roles
    form: Form
    settings: Settings
    subjects: Sequence[Any]
    messages: Sequence[str]
    points: Reals
    log_likelihoods: Reals
    held_out: Reals
    counts: Integers  # of the trials that count
    skipped: Integers
    verdict: Verdict

    @staticmethod
    def of(study: Study, results: Mapping[int, Result]) -> "Estimates":
        """From the results of some of a study's subjects, by their numbers."""
        trials = study.trials
        numbers = sorted(results)
        listed = [results[number] for number in numbers]
        shape = (len(listed), len(study.parameters))
        verdict = Verdict(
            np.zeros(len(listed), bool),
            np.zeros(shape, bool),
            np.zeros(shape, bool),
            np.full(shape, np.nan),
        )
        points = np.array([each.point for each in listed]).reshape(shape)
        verdict.is_at_bound[...] = study.parameters.box.is_at_bound(points)
        for row, each in enumerate(listed):
            for whole, own in zip(verdict, each.verdict, strict=True) if each.verdict else ():
                whole[row] = own
        return Estimates(
            study.roles,
            trials.form,
            study.settings,
            [trials.subjects[number] for number in numbers],
            [each.message for each in listed],
            points,
            np.array([each.log_likelihood for each in listed]),
            np.array([each.held_out for each in listed]),
            trials.counted[numbers],
            (trials.given_rows - trials.counted)[numbers],
            verdict,
        )

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.roles.program, self.form.sizes)

    @property
    def shown(self) -> dict[str, int]:
        """The place in a point of each number that has a column. A network's weights have none."""
        parameters = self.parameters
        is_searched = self.settings.optimizer == BFGS
        names = enumerate(parameters.names)
        return {name: n for n, name in names if is_searched or name in parameters.shapes}

    def table(self) -> pd.DataFrame:
        names = self.parameters.names
        verdict = self.verdict
        columns: dict[str, Any] = {self.form.subject: self.subjects} if self.form.subject else {}
        for name, place in self.shown.items():
            columns[name] = self.points[:, place]
            columns[f"{name}_se"] = verdict.standard_errors[:, place]

        def listed(marks: NDArray[np.bool_]) -> list[str]:
            return [", ".join(compress(names, row)) for row in marks]

        # These criteria allow for the optimism of a maximum, and an early stop reaches none.
        deviance = -2 * self.log_likelihoods * (1 if self.settings.optimizer == BFGS else np.nan)
        columns |= {
            "log_likelihood": self.log_likelihoods,
            "n": self.counts,
            "skipped": self.skipped,
            "k": np.full(len(self.subjects), len(names)),
            "aic": deviance + 2 * len(names),
            "bic": deviance + len(names) * np.log(np.maximum(self.counts, 1)),
            "converged": verdict.has_converged,
            "at_bound": listed(verdict.is_at_bound),
            "undetermined": listed(verdict.is_undetermined),
        }
        if self.settings.folds:
            columns["held_out_log_likelihood"] = self.held_out
        if any(self.messages):
            columns["message"] = self.messages
        return pd.DataFrame(columns)

    def summary(self) -> list[str]:
        """What was fitted, and how many subjects have each sort of doubt."""
        settings, verdict = self.settings, self.verdict
        is_fitted = np.array([not message for message in self.messages], bool)
        is_tested = ~np.isnan(self.held_out)
        is_searched = settings.optimizer == BFGS

        def per_trial(totals: Reals, chosen: NDArray[np.bool_]) -> str:
            return (
                f"{0 - totals[chosen].sum() / max(self.counts[chosen].sum(), 1):.4f} nats a trial"
            )

        method = "BFGS" if is_searched else "AdamW"
        lines = [
            f"Fitted {counted(len(self.parameters), 'parameter')} to "
            f"{counted(int(is_fitted.sum()), 'subject')}, by {method} from "
            f"{counted(settings.restarts, 'start')}: {per_trial(self.log_likelihoods, is_fitted)}."
        ]
        if is_tested.any():
            lines.append(
                f"Held out, in {settings.folds} folds: {per_trial(self.held_out, is_tested)}."
            )
        doubts = {
            "there is no fit, and `message` says why": ~is_fitted,
            "the fit stopped early, so it has no standard errors, AIC or BIC": is_fitted
            & (not is_searched),
            "the search did not converge": is_fitted & is_searched & ~verdict.has_converged,
            "a parameter is on a bound": verdict.is_at_bound.any(axis=1),
            "the data do not determine a parameter": verdict.is_undetermined.any(axis=1),
            "nothing could be held out and scored": is_fitted & ~is_tested & bool(settings.folds),
        }
        return lines + [
            f"{n.sum():,} of {len(n):,}: {doubt}." for doubt, n in doubts.items() if n.any()
        ]

    def pack(self) -> Part:
        network = self.roles.network
        header = {
            "kind": KIND,
            "equations": network.with_parts,
            "form": asdict(self.form),
            "settings": self.settings._asdict(),
            "subjects": list(self.subjects),
            "messages": list(self.messages),
        }
        arrays = {name: getattr(self, name) for name in _ARRAYS} | self.verdict._asdict()
        return header, arrays | {f"inputs/{name}": v for name, v in network.weights.items()}

    @staticmethod
    def unpack(header: Header, arrays: Arrays) -> "Estimates":
        network = Network.stored(header["equations"], under("inputs/", arrays) or None)
        shape = {"subject": str | None, "sequence": [str], "columns": dict, "labels": dict}
        form = Form(**expect("form", header["form"], shape))
        expect("columns", list(form.columns.values()), [[str]])
        expect("labels", [header["subjects"], *form.labels.values()], [[str | int | float]])
        network.axis_sizes(form.sizes)
        settings = Settings(**header["settings"])
        one_of("Its optimizer", settings.optimizer, (ADAMW, BFGS))
        whole_number("Its restarts", settings.restarts)
        seed_number(settings.seed)
        found = Estimates(
            Roles(network),
            form,
            settings,
            header["subjects"],
            expect("messages", header["messages"], [str]),
            verdict=Verdict(*(arrays[name] for name in Verdict._fields)),
            **{name: arrays[name] for name in _ARRAYS},
        )
        if found.points.shape != (len(found.subjects), len(found.parameters)):
            raise ValueError("its estimates do not fit its equations")
        found.table()  # which trips over any other array that does not fit
        return found


def require_distinct_columns(subject: str | None, parameters: Parameters) -> None:
    """Raises if two columns of the table would have one name."""
    names = [each for name in parameters.names for each in (name, f"{name}_se")]
    seen = set(_MEASURES.split())
    for name in [*names, *filter(None, [subject])]:
        if name in seen:
            raise ElmanError(
                f"The table of fits would have two columns `{name}`. Rename that parameter, or the "
                "subjects' column."
            )
        seen.add(name)
