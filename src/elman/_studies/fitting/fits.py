"""`elman.fit`, and the `Fits` that it returns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common import archive
from elman._common.arrays import Weights
from elman._common.checks import as_list, as_path, one_of, seed_number, whole_number
from elman._common.errors import ElmanError, warn
from elman._common.files import write_bytes
from elman._common.progress import Reporter
from elman._common.sorts import MODEL
from elman._compiler.network.network import Network, as_network
from elman._kinds.base.outcomes import Interrupted
from elman._studies.fitting.by_trial import own_lets, subject_numbers, trial_table
from elman._studies.fitting.estimates import KIND, Estimates, require_distinct_columns
from elman._studies.fitting.inputs import Form
from elman._studies.fitting.roles import Parameters, Roles
from elman._studies.fitting.running import run
from elman._studies.fitting.sheet import Sheet
from elman._studies.fitting.simulate import for_each_subject, played
from elman._studies.fitting.study import ADAMW, BFGS, Result, Settings, Study
from elman._studies.fitting.trials import Trials, read_trials
from elman._tables.options import TableOptions

_RESTARTS = {BFGS: 20, ADAMW: 2}
_MOST_FOR_BFGS = 500  # parameters. Each search keeps a matrix of them all


def fit(
    network: Network | str | os.PathLike[str],
    data: Any,
    subject: str | None = None,
    sequence: str | Sequence[str] | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    *,
    size: Mapping[str, int] | None = None,
    optimizer: Literal["auto", "bfgs", "adamw"] | None = "auto",
    restarts: int | None = None,
    folds: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    **reading: Unpack[TableOptions],
) -> "Fits":
    """Fits a model to each subject's trials, by maximising its likelihood with any priors.

    Args:
        network: A `Network` that has observations, written with `~`, or the path of one.
        data: A DataFrame or a path, with a row for each trial, in order.
        subject: The column of subjects. Without it, all the trials are one subject's.
        sequence: The column, or several, of the blocks that each start from a fresh state.
        columns: For an input that has no column of its own name, the column or columns to read.
        size: Sizes of axes, such as {"unit": 4}.
        optimizer: "bfgs" finds the maximum, and "adamw" stops early on held-out trials. By default
            the first is for a handful of parameters, and the second for a network.
        restarts: How many places to start from. By default 20, or 2 for "adamw".
        folds: Also scores each of so many parts of a subject's sequences by a fit to the rest.
        seed: Fixes the starts.
        threads: How many fit at a time. By default they fill the cores.
        scheduler: A Dask scheduler's address, or a client, on whose cluster to fit instead.
        progress: Whether to show how the table was read, a bar and a summary; by default, on a
            terminal or in a notebook.
        reading: The options for reading a table, such as `na_values`, as for `elman.train`.

    Returns:
        The `Fits`, whose `table` has a row for each subject.

    Raises:
        Interrupted: Ctrl-C was pressed. Its `model` is the `Fits` of the subjects that were done.

    >>> coin = elman.Network('''axis t: time; axis b: batch; input heads[t, b];
    ...     param p in 0..1; heads[i, j] ~ bernoulli(p);''')
    >>> fits = elman.fit(coin, {"who": [*"aaaabb"], "heads": [1, 0, 1, 1, 1, 1]}, subject="who")
    >>> fits.table[["who", "p", "p_se", "at_bound"]].round(3).values.tolist()
    [['a', 0.75, 0.217, ''], ['b', 1.0, nan, 'p']]
    """
    network = as_network(network)
    roles = Roles(network)
    form = Form.of(network, subject, sequence, columns, size)
    optimizer_name = one_of("`optimizer=`", optimizer or "auto", ("auto", BFGS, ADAMW))
    if threads is not None and scheduler is not None:
        raise ElmanError("`threads=` is for this machine, and does not go with `scheduler=`.")
    threads = None if threads is None else whole_number("`threads=`", threads, most=256)
    sheet = Sheet.of(data, reading)
    trials, notes = read_trials(roles, sheet, form, roles.to_fit, is_fit=True)
    network.sound_program(trials.form.sizes)
    parameters = Parameters(roles.program, trials.form.sizes)
    require_distinct_columns(trials.form.subject, parameters)
    if optimizer_name == "auto":
        optimizer_name = ADAMW if roles.is_a_network(len(parameters)) else BFGS
    if optimizer_name == BFGS and len(parameters) > _MOST_FOR_BFGS:
        raise ElmanError(
            f'`optimizer="{BFGS}"` takes up to {_MOST_FOR_BFGS} parameters, and there are '
            f"{len(parameters):,}."
        )
    settings = Settings(
        optimizer_name,
        _RESTARTS[optimizer_name]
        if restarts is None
        else whole_number("`restarts=`", restarts, most=10_000),
        None if folds is None else whole_number("`folds=`", folds, least=2, most=10_000),
        seed_number(seed),
    )
    if folds and trials.sequence_counts.max() < 2:
        raise ElmanError(
            "`folds=` holds out whole sequences, and no subject has two. Name the column of blocks "
            "with `sequence=`."
        )
    reporter = Reporter(progress)
    reporter.note(*notes)
    return _fitted(Study(network, trials, settings), sheet, threads, scheduler, reporter)


def _fitted(
    study: Study, sheet: Sheet, threads: int | None, scheduler: Any, reporter: Reporter
) -> "Fits":
    results: dict[int, Result] = {}
    try:
        run(study, threads, scheduler, reporter, results)
    except KeyboardInterrupt:
        column = study.trials.form.subject
        owners = sheet.labels(column).codes if column else np.zeros(len(sheet))
        done = sheet.only(np.isin(owners, list(results)))
        raise Interrupted(Fits(Estimates.of(study, results), done)) from None
    estimates = Estimates.of(study, results)
    reporter.note(*estimates.summary())
    if failed := [
        (label, why)
        for label, why in zip(estimates.subjects, estimates.messages, strict=True)
        if why
    ]:
        label, why = failed[0]
        if len(failed) == len(results):
            raise ElmanError(f"No subject could be fitted. The first is `{label}`. {why}")
        warn(f"{len(failed):,} of the subjects could not be fitted. The first is `{label}`. {why}")
    return Fits(estimates, sheet)


class Fits:
    """A model's parameters for each subject. Get it from `elman.fit` or `elman.load`.

    >>> coin = elman.Network('''axis t: time; axis b: batch; input heads[t, b];
    ...     param p in 0..1; heads[i, j] ~ bernoulli(p);''')
    >>> print(elman.fit(coin, {"heads": [1, 1, 1]}))
    Fitted 1 parameter to 1 subject, by BFGS from 20 starts: 0.0000 nats a trial.
    1 of 1: a parameter is on a bound.
    """

    __module__ = "elman"

    kind = KIND

    def __init__(self, estimates: Estimates, sheet: Sheet | None = None) -> None:
        self.estimates = estimates
        self._sheet = sheet

    def __repr__(self) -> str:
        return "\n".join(self.estimates.summary())

    @property
    def table(self) -> pd.DataFrame:
        """A row for each subject: the parameters, their errors, and how good the fit is."""
        return self.estimates.table()

    @property
    def network(self) -> Network:
        """The equations."""
        return self.estimates.roles.network

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """A copy of each parameter, with a first axis of subjects."""
        return dict(self.estimates.parameters.split(self.estimates.points.copy()))

    def trials(
        self,
        observe: str | Sequence[str] | None = None,
        data: Any = None,
        **reading: Unpack[TableOptions],
    ) -> pd.DataFrame:
        """The data's rows, with what the fitted model computes at each.

        Args:
            observe: The names of some `let`s. By default they are all of the file's own that have a
                value at each trial. One with a further axis gets columns such as `Q_0` and `Q_1`.
            data: Trials of the fitted subjects. By default they are those that were fitted, which a
                saved fit does not hold.
            reading: The options for reading `data`.

        Returns:
            The table, with `log_likelihood` and those `let`s. A missed trial has NaN.

        >>> coin = elman.Network('''axis t: time; axis b: batch; input heads[t, b];
        ...     param p in 0..1; let error[i, j] = heads[i, j] - p; heads[i, j] ~ bernoulli(p);''')
        >>> elman.fit(coin, {"heads": [1, 0]}).trials("error")["error"].round(3).tolist()
        [0.5, -0.5]
        """
        names = own_lets(self.estimates.roles) if observe is None else as_list(observe)
        return trial_table(self.estimates, self._given(data, "data", reading), names)

    def simulate(
        self, design: Any = None, seed: int = 0, **reading: Unpack[TableOptions]
    ) -> pd.DataFrame:
        """Lets each fitted subject play the task.

        Args:
            design: A table with a row for each trial, and the inputs that are not drawn. By default
                it is the data. If it has no column of subjects, every subject gets all of it.
            seed: Fixes the draws.
            reading: The options for reading `design`.

        Returns:
            The design, with every `~` input drawn, in the data's own columns and labels.

        >>> coin = elman.Network('''axis t: time; axis b: batch; input heads[t, b];
        ...     param p in 0..1; heads[i, j] ~ bernoulli(p);''')
        >>> elman.fit(coin, {"heads": [1, 1]}).simulate({"trial": [1, 2, 3]})["heads"].tolist()
        [1, 1, 1]
        """
        return self._played(self._design(design, reading), seed)

    def recover(
        self,
        seed: int = 0,
        design: Any = None,
        *,
        threads: int | None = None,
        progress: bool | None = None,
        **reading: Unpack[TableOptions],
    ) -> pd.DataFrame:
        """Simulates at the fitted values, and fits that again, to show what the design can tell.

        Args:
            seed: Fixes the draws.
            design, reading: As for `simulate`. By default the trials that were missed are left out.
            threads, progress: As for `elman.fit`.

        Returns:
            A row for each subject, with each parameter's `NAME` beside `NAME_recovered` and
            `NAME_recovered_se`.

        >>> coin = elman.Network('''axis t: time; axis b: batch; input heads[t, b];
        ...     param p in 0..1; heads[i, j] ~ bernoulli(p);''')
        >>> list(elman.fit(coin, {"heads": [1, 0, 1, 1]}).recover().columns)
        ['p', 'p_recovered', 'p_recovered_se']
        """
        estimates = self.estimates
        roles, form = estimates.roles, estimates.form
        if not estimates.shown:
            raise ElmanError(
                f"{self.network.name} has no parameter to recover: many sets of a network's "
                "weights behave alike."
            )
        sheet = self._design(design, reading)
        if design is None:
            fitted, _ = read_trials(roles, sheet, form, roles.to_fit, is_fit=True)
            sheet = sheet.only(np.isin(np.arange(len(sheet)), fitted.rows))
        sheet = replace(sheet, frame=self._played(sheet, seed), origin="the simulation")
        trials, _ = read_trials(roles, sheet, form, roles.to_fit, is_fit=True)
        study = Study(self.network, trials, estimates.settings._replace(folds=None))
        again = _fitted(study, sheet, threads, None, Reporter(progress)).table
        first = self.table.iloc[subject_numbers(estimates, trials, sheet.origin)].reset_index()
        columns = {form.subject: first[form.subject]} if form.subject else {}
        for name in estimates.shown:
            columns[name] = first[name]
            columns |= {f"{name}_recovered{end}": again[name + end] for end in ("", "_se")}
        return pd.DataFrame(columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file, which `elman.load` opens. It holds the subjects' labels, and no trials.

        Args:
            path: The file to write. If that fails, whatever was there before still is.

        >>> coin = elman.Network('''axis t: time; axis b: batch; input heads[t, b];
        ...     param p in 0..1; heads[i, j] ~ bernoulli(p);''')
        >>> elman.fit(coin, {"heads": [1, 1]}).save("coin.safetensors")
        >>> elman.load("coin.safetensors").table["p"].tolist()
        [1.0]
        """
        write_bytes(as_path("A fit", path), archive.pack(*self.estimates.pack()), MODEL)

    def _given(self, table: Any, option: str, reading: Mapping[str, Any]) -> Sheet:
        if table is not None:
            return Sheet.of(table, reading)
        if reading:
            raise ElmanError(f"`{next(iter(reading))}=` needs `{option}=`.")
        if self._sheet is None:
            raise ElmanError(f"A saved fit holds no trials, so give `{option}=`.")
        return self._sheet

    def _design(self, design: Any, reading: Mapping[str, Any]) -> Sheet:
        sheet = self._given(design, "design", reading)
        column = self.estimates.form.subject
        if column and not sheet.find(column):
            return for_each_subject(sheet, column, self.estimates.subjects)
        return sheet

    def _played(self, sheet: Sheet, seed: int) -> pd.DataFrame:
        estimates = self.estimates

        def by_subject(trials: Trials) -> list[Weights]:
            weights = self.weights
            numbers = subject_numbers(estimates, trials, sheet.origin)
            return [{name: values[n, ...] for name, values in weights.items()} for n in numbers]

        return played(estimates.roles, sheet, estimates.form, by_subject, seed)
