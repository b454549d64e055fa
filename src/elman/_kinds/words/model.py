"""A model of words: networks, Kneser-Ney n-grams, or a mixture of the two."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from elman._common.archive import Arrays, Header, Part, expect, under
from elman._common.arrays import Reals
from elman._common.checks import one_of, real_number, whole_number
from elman._common.errors import ElmanError
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.inventory import Encoded, Inventory, Word
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.model import SymbolModel
from elman._kinds.symbols.transcription import BOUNDARY
from elman._kinds.words import MAX_ORDER
from elman._kinds.words.ipa import IPA
from elman._kinds.words.lexicon import IN_CONTEXT
from elman._kinds.words.ngram import KneserNey
from elman._kinds.words.successors import distance, successors
from elman._tables.segments import plain_ipa
from elman._training.members import Member

if TYPE_CHECKING:
    from elman._kinds.symbols.covariates import Covariates

_SYLLABIC = ("+syl", "+syll", "+syllabic")


class WordModel(SymbolModel):
    __doc__ = SymbolModel.__doc__

    kind = "words"
    _report_sections = "elman._kinds.words.report:report_sections"
    _reader, _inventory_class = Entries, Inventory

    def __init__(
        self,
        trained: Trained,
        inventory: Inventory,
        words: Encoded,
        counts: Reals,
        held_out: Mapping[int, Encoded] | None = None,
    ) -> None:
        if trained.settings.get(IPA):
            inventory = replace(inventory, respell=plain_ipa)
        inventory = replace(inventory, in_context=bool(trained.settings.get(IN_CONTEXT)))
        super().__init__(trained, inventory, words, counts)
        self._held_out = held_out or {}  # by seed

    @property
    def held_out(self) -> list[str]:
        """The words that decided when to stop. Each of an ensemble's `members` has its own."""
        seeds = self._seeds
        if self._trained.settings.get("held_out") and not self._held_out.keys() & set(seeds):
            raise ElmanError("This model is from a release that did not keep its held-out words.")
        words = (word for seed in seeds for word in self._held_out.get(seed, ()))
        return list(map(self._inventory.spell, dict.fromkeys(words)))

    @property
    def _seeds(self) -> list[int]:
        return [member.seed for member in self._trained.members] or [self.settings["seed"]]

    @property
    def _vowels(self) -> list[str]:
        """Those that were listed, or else those that the features call syllabic, if any."""
        settings, task = self._trained.settings, self._trained.task
        if "vowels" in settings:
            return str(settings["vowels"]).split()
        for column, name in enumerate(settings.get("features", [])):
            if task and task.design.features is not None and name.lower() in _SYLLABIC:
                return list(compress(self.symbols, task.design.features[:, column]))
        return super()._vowels

    def _covariates(self, option: str) -> "Covariates":
        from elman._kinds.symbols.covariates import Covariates

        is_weighted = self._trained.settings.get("weight") in ("token", "log")
        return Covariates(self._words, self._counts if is_weighted else None, len(self.symbols))

    @property
    def _order(self) -> int | None:
        return self._trained.settings.get("order")

    @cached_property
    def _ngram(self) -> KneserNey:
        return KneserNey(self._words, self._counts, len(self.symbols), self._order or 1)

    @property
    def _mixture(self) -> Mixture:
        ngram = self._ngram if self._order else None
        return Mixture(self._trained, ngram, self._trained.settings.get("mix", 0.0))

    @cached_property
    def _known_words(self) -> frozenset[Word]:
        return frozenset(self._words)

    def _words_in(self, inventory: Inventory) -> Encoded:
        """The training words, numbered by an inventory that includes this model's."""
        numbers = np.array(list(map(inventory.symbols.index, self.symbols)), np.int32)
        return Encoded(numbers[self._words.stream])

    def _lexicon(self, option: str) -> Encoded:
        return self._words

    def _successor_measures(self) -> dict[str, float]:
        return distance(
            self._words, self._counts, len(self.symbols), self._mixture.next_log_chances
        )

    def _attested_after(self, prefix: Word) -> dict[str, Reals]:
        counts = successors(self._words, self._counts, prefix, len(self.symbols))
        return {"lexicon_count": counts, "lexicon_share": counts / (counts.sum() or math.nan)}

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        if isinstance(prefix, str) and self.symbols[0] == BOUNDARY:
            prefix = prefix.strip().removeprefix(BOUNDARY)
            if prefix.endswith(BOUNDARY):
                raise ElmanError(f"The prefix ends with `{BOUNDARY}`, after which nothing follows.")
        return super()._prefix(prefix)

    def _held_out_measure(self) -> dict[str, float | None]:
        settings = self._trained.settings
        if "fold_bits_per_symbol" in settings:
            return {"bits_per_symbol": settings["fold_bits_per_symbol"]}
        if not self._trained.task:
            return {"bits_per_symbol": settings["kneser_ney_valid_loss"]}
        return super()._held_out_measure()

    def _facts(self) -> list[str]:
        return [*super()._facts(), *([f"Kneser-Ney of order {self._order}"] if self._order else [])]

    def _alone(self, member: Member) -> Self:
        return super()._alone(member)._changed([member], order=None, mix=0.0)

    def _export_details(self) -> tuple[dict[str, Reals], dict[str, Any]]:
        if self._order:
            raise ElmanError(
                "A mixture with n-grams cannot be exported. Export one of its `members`."
            )
        return super()._export_details()

    def _pack(self) -> Part:
        header, arrays = super()._pack()
        held_out = {
            f"held out/{seed}": self._held_out[seed].stream.astype(arrays["words"].dtype)
            for seed in self._seeds
            if self._held_out.get(seed)
        }
        return header, {**arrays, **held_out}

    @classmethod
    def _unpack(cls, trained: Trained, header: Header, arrays: Arrays) -> Self:
        order = header["order"] and whole_number("Its order", header["order"], most=MAX_ORDER)
        mix = real_number("Its mix", header["mix"], positive=bool(order and trained.task), below=1)
        expect("features", trained.settings.get("features", []), [str])
        one_of("Its stress", trained.settings["stress"], ("keep", "drop"))
        if (order, mix) != (trained.settings["order"], trained.settings["mix"]):
            raise ValueError("its n-grams do not fit its settings")
        model = super()._unpack(trained, header, arrays)
        streams = {int(seed): stream for seed, stream in under("held out/", arrays).items()}
        if any(
            s.ndim != 1 or s.min() < 0 or s.max() >= len(model.symbols) for s in streams.values()
        ):
            raise ValueError("its held-out words do not fit its symbols")
        model._held_out = {seed: Encoded(own.astype(np.int32)) for seed, own in streams.items()}
        return model
