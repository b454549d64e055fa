"""`elman.compare`: which of some fitted models suits the subjects best."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from elman._common.errors import ElmanError, warn
from elman._studies.fitting.fits import Fits

HELD_OUT = "held_out_log_likelihood"
_TOTALS = ("log_likelihood", "aic", "bic", HELD_OUT)


def compare(fits: Mapping[str, Fits]) -> pd.DataFrame:
    """Compares models that were fitted to the same trials, subject by subject.

    They are judged by their held-out log-likelihood if all have `folds`, and else by AIC.

    Args:
        fits: What `elman.fit` gave for each model, by a name.

    Returns:
        A row for each `model`, in the order given, with the sums over the subjects of the measures
        of its table. `difference` is the mean over the subjects of its `criterion` minus the best
        model's, and `difference_low` to `difference_high` is Student's paired 95% interval.
        `best_for` counts the subjects whom it suits best.

    >>> text = '''axis t: time; axis b: batch; input heads[t, b]; param p in %s;
    ...     heads[i, j] ~ bernoulli(p);'''
    >>> data = {"who": [*"aaabbb"], "heads": [1, 1, 1, 1, 0, 1]}
    >>> bounds = {"fair": "0.49..0.51", "bent": "0..1"}
    >>> fits = {name: elman.fit(elman.Network(text % b), data, "who") for name, b in bounds.items()}
    >>> elman.compare(fits)[["model", "criterion", "best_for"]].values.tolist()
    [['fair', 'aic', 0], ['bent', 'aic', 2]]
    """
    return comparison(*comparable(fits))


def comparison(criterion: str, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The table of `compare`, from what `comparable` gives."""
    scores = np.array([table[criterion] for table in tables.values()])  # [model, subject]
    goodness = scores if criterion == HELD_OUT else -scores
    best = goodness.sum(axis=1).argmax()
    subjects = scores.shape[1]
    rows = []
    for number, (name, table) in enumerate(tables.items()):
        differences = scores[number] - scores[best]
        mean = differences.mean()
        reach = (
            stats.t.ppf(0.975, subjects - 1) * stats.sem(differences) if subjects > 1 else np.nan
        )
        rows.append(
            {
                "model": name,
                "k": table["k"].iloc[0],
                "subjects": subjects,
                "n": table["n"].sum(),
                **{total: table[total].sum(skipna=False) for total in _TOTALS if total in table},
                "criterion": criterion,
                "difference": mean,
                "difference_low": mean - reach,
                "difference_high": mean + reach,
                "best_for": int(np.sum(goodness[number] == goodness.max(axis=0))),
            }
        )
    return pd.DataFrame(rows)


def comparable(fits: Mapping[str, Fits]) -> tuple[str, dict[str, pd.DataFrame]]:
    """The column to judge by, and each model's table of the subjects that all have a figure for."""
    is_sound = isinstance(fits, Mapping) and all(isinstance(each, Fits) for each in fits.values())
    if not (is_sound and fits):
        raise ElmanError('Give what `elman.fit` returned for each model, as in {"q": fits}.')
    tables = {
        name: each.table.set_axis(list(map(str, each.estimates.subjects)))
        for name, each in fits.items()
    }
    (first, theirs), *others = tables.items()
    for name, table in others:
        if set(table.index) != set(theirs.index):
            odd = min(set(table.index) ^ set(theirs.index))
            raise ElmanError(f"Only one of `{first}` and `{name}` has the subject `{odd}`.")
        if (differs := table["n"].reindex(theirs.index) != theirs["n"]).any():
            raise ElmanError(
                f"`{first}` and `{name}` count different trials of the subject "
                f"`{differs.idxmax()}`, so they cannot be compared. Fit both to the same rows."
            )
        if _observed_columns(fits[name]) != _observed_columns(fits[first]):
            raise ElmanError(
                f"`{first}` predicts {_observed_columns(fits[first])} and `{name}` predicts "
                f"{_observed_columns(fits[name])}, so their likelihoods cannot be compared."
            )
    folds = {each.estimates.settings.folds for each in fits.values()}
    if None not in folds and len(folds) > 1:
        raise ElmanError("The models have different `folds=`. Give all of them the same.")
    criterion = "aic" if None in folds else HELD_OUT
    for name in (name for name, table in tables.items() if table[criterion].isna().all()):
        raise ElmanError(
            f"`{name}` stopped early, so it has no AIC. Fit every model with `folds=`."
        )
    is_known = np.all(
        [np.isfinite(t[criterion].reindex(theirs.index)) for t in tables.values()], axis=0
    )
    if not is_known.any():
        raise ElmanError(f"No subject has a finite `{criterion}` under every model.")
    if not is_known.all():
        warn(
            f"Left out {np.sum(~is_known):,} subjects, who lack a finite `{criterion}` under "
            f"some model. The first is `{theirs.index[is_known.argmin()]}`."
        )
    return criterion, {name: table.loc[theirs.index[is_known]] for name, table in tables.items()}


def _observed_columns(fits: Fits) -> str:
    estimates = fits.estimates
    columns = (
        each for name in estimates.roles.observed for each in estimates.form.columns.get(name, ())
    )
    return ", ".join(sorted(f"`{column}`" for column in columns))
