"""How many words to hold out, and how to learn them once they have done their work."""

from collections.abc import Sequence

from elman._common.arrays import Reals
from elman._kinds.base.data import Refit, held_out_share
from elman._training.dataset import Dataset
from elman._training.options import Settings

# By default 3% of the words are held out: enough to tell two epochs apart, and few enough to
# miss. A small lexicon gives up to a tenth, and none if that would be too few to tell anything.
_SHARE = 0.03
_LARGEST_SHARE = 0.1
FEWEST = 10
_WANTED = 100
MOST = 1_000
# In a list of fewer words, such as a language's onsets, every one is a fact to be learned.
SHORT_LIST = 1_000
_CLOSING_SHARE = 0.1  # of the epochs and of the rate, in the refit of a long list


def held_out_count(distinct: int, valid: object) -> tuple[int, float]:
    """How many of so many words to hold out, and the largest share that may be taken."""
    if valid is None:
        count = round(min(max(_SHARE * distinct, _WANTED), _LARGEST_SHARE * distinct, MOST))
        return (count if count >= FEWEST else 0), _LARGEST_SHARE
    share = held_out_share(valid) or 0
    return (min(max(round(share * distinct), 1), distinct - 1) if share else 0), share


def too_few(distinct: int) -> str:
    return f"Too few distinct words ({distinct}) to hold any out, so every epoch runs."


def refit_on(
    dataset: Dataset,
    counts: Reals,
    distinct: int,
    unit: str,
    settings: Settings,
    best_epochs: Sequence[int],
) -> Refit:
    """A short list is learned afresh. For a long one that would double the time, for little."""
    is_afresh = distinct < SHORT_LIST
    rate = settings["learning_rate"]
    epochs = list(best_epochs)
    planned = [settings["epochs"]] * len(epochs)
    if not is_afresh:
        planned = epochs = [max(1, round(_CLOSING_SHARE * best)) for best in best_epochs]
        rate *= _CLOSING_SHARE
    span = f"{min(epochs)}" + f" to {max(epochs)}" * (max(epochs) > min(epochs))
    note = (
        f"Training {'afresh' if is_afresh else 'on'} for {span} epoch{'s' * (max(epochs) > 1)} "
        f"on all {distinct:,} {unit}, so that the held-out ones are learned too."
    )
    return Refit(dataset, counts, is_afresh, rate, planned, epochs, note)
