"""Scoring a list so that the figures can stand beside those of other models: on the same words."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.errors import ElmanError, warn
from elman._kinds.symbols.entries import Entries, Entry
from elman._kinds.symbols.inventory import Encoded, Word
from elman._kinds.symbols.scoring import Scorer, Scores

# A row's number, and which of its variants. Two models may not take the same lines for comments.
_Place: TypeAlias = tuple[int, int]


class Source(NamedTuple):
    """Words as the first model has read them, and all that another needs to read them too."""

    entries: Entries
    given: object
    reading: Mapping[str, Any]


class _Scored(NamedTuple):
    log_prob: float
    symbols: list[str]
    unknown: list[str]  # the tokens that were read as `<unk>`


@dataclass(frozen=True)
class Candidate:
    """One model, as an evaluation needs it."""

    score: Scorer
    read: Callable[[object, Mapping[str, Any]], Entries]  # by the model's own transcription
    learned: frozenset[Word]
    has_learned: Callable[[Encoded], NDArray[np.bool_]]  # which a model of text can tell too
    lexicon: Callable[[], tuple[Encoded, Reals]]

    @property
    def attested(self) -> list[str]:
        """The symbols of its training words. A table of features may have given it more."""
        symbols = self.score.inventory.symbols
        return [symbols[number] for number in np.unique(self.lexicon()[0].stream)[1:]]

    def scored(self, source: Source) -> list[_Scored | None]:
        """What it makes of each entry, or None if it cannot score that."""
        entries = self.read(source.given, source.reading).keep()
        rows = (
            _Scored(*row)
            for part in self.score.in_parts(entries)
            for row in zip(part.log_probs(), part.words, part.unknown, strict=True)
        )
        pairs = zip(_places(entries), rows, strict=True)
        found = {place: row for place, row in pairs if not np.isnan(row.log_prob)}
        return list(map(found.get, _places(source.entries.keep())))

    def log_probs(self, source: Source) -> Reals:
        return np.array([row.log_prob if row else np.nan for row in self.scored(source)])


def shared_scores(score: Scorer, source: Source, others: Sequence[Candidate]) -> Iterator[Scores]:
    """The scores, with NaN for the words that any of the others cannot score.

    `<unk>` is likelier than any token that it stands for, so all must read the same tokens as that.
    """
    if not others:
        yield from score(source.entries)
        return
    theirs = zip(*[other.scored(source) for other in others], strict=True)
    left_out: list[Entry] = []
    kept = 0
    for part in score(source.entries):
        is_shared = np.array(
            [all(row and row.unknown == ours for row in next(theirs)) for ours in part.unknown]
        )
        is_scored = ~np.isnan(part.log_probs())
        left_out += [part.entries[row] for row in np.flatnonzero(is_scored & ~is_shared)]
        kept += int((is_scored & is_shared).sum())
        yield part.only(is_shared)
    if left_out:
        noun = source.entries.noun
        first = f"{left_out[0].place} (`{left_out[0].name[:40]}`)"
        if not kept:
            raise ElmanError(
                f"The models cannot be compared, since no {noun} is within what all of them know. "
                f"The first is {first}. Evaluate each alone."
            )
        warn(
            f"Left out {len(left_out):,} of the {noun}s, which not all the models know how to "
            f"score. The first is {first}."
        )


def _places(entries: Iterable[Entry]) -> Iterator[_Place]:
    variants = Counter[int]()
    for entry in entries:
        variants[entry.number] += 1
        yield entry.number, variants[entry.number]
