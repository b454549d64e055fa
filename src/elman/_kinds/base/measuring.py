"""Putting a new model's held-out figures on its record. Each comes from a model's `evaluate`."""

from dataclasses import replace

from elman._kinds.base.data import TrainingData
from elman._kinds.base.record import Gap, Score
from elman._kinds.base.trained import Trained


def with_scores(data: TrainingData, trained: Trained) -> Trained:
    """With the figures on the held-out data. Take them before a refit learns it."""
    record = trained.record
    if not data.held_out or record.gap == Gap.OLD_FILE:
        return trained
    model = data.model(trained)
    if not trained.members:
        return replace(trained, record=replace(record, score=data.score(model, record.unlearned)))
    pairs = zip(model.members, record.splits, strict=True)
    splits = tuple(
        replace(split, score=data.score(alone, split.held_out)) for alone, split in pairs
    )
    if record.has_one_split and (len(splits) > 1 or data.has_ngrams):
        score = data.score(model, record.unlearned)
    elif data.has_ngrams:
        # Nothing is new to the whole ensemble, so each network is mixed as it would be alone.
        lone = (
            replace(trained, members=(member,), record=record.of_member(number))
            for number, member in enumerate(trained.members)
        )
        score = Score.mean([data.score(data.model(one), one.record.unlearned) for one in lone])
    else:
        score = Score.mean([split.score for split in splits])
    return replace(trained, record=replace(record, splits=splits, score=score))


def with_fold_scores(data: TrainingData, trained: Trained) -> Trained:
    """With the figures on any fold, which are those of the finished model."""
    record = trained.record
    if not len(record.fold):
        return trained
    model = data.model(trained)
    score = data.fold_score(model)
    scores = [score]
    if len(trained.members) > 1 or (trained.members and data.has_ngrams):
        scores = [data.fold_score(alone) for alone in model.members]
    splits = (replace(s, fold_score=each) for s, each in zip(record.splits, scores, strict=True))
    return replace(trained, record=replace(record, splits=tuple(splits), fold_score=score))
