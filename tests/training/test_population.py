"""`Trainer(members=N)` and ensembles of vectors, against the same networks trained alone."""

import pickle

import numpy as np
import pandas as pd
import pytest

import elman
from own_losses import LOOKUP, MASKED, PLAIN, ROOTED, SPIKING, batch_for
from support import assert_same

NOISY = PLAIN.replace("+ bias[j]", "+ bias[j] + normal(0.1) + drift[t]") + (
    "let drift[t in 0..time] = uniform(0.1);"
)
LAST_STEP = PLAIN.replace("sum[t, b](error[t, b])", "sum[b](error[time - 1, b] / time)")
BACKWARD = PLAIN.replace("h[-1,", "h[time,").replace("h[t - 1,", "h[t + 1,")
RATES = {"learning_rate": np.linspace(0.003, 0.03, 19), "weight_decay": np.linspace(0, 0.5, 19)}


def trainer_for(source, unit=3, **options):
    axes = {"unit": unit, "feature": 3, "target": 2}
    size = {axis: count for axis, count in axes.items() if f"axis {axis}" in source}
    return elman.Trainer(elman.Network(source), size=size, **options)


def arrays_for(source, members, steps=6, size=5, shared=(), seed=0):
    random = np.random.default_rng(seed)
    each = [batch_for(source, random, steps, size) for _ in range(members)]
    return {n: each[0][n] if n in shared else np.array([a[n] for a in each]) for n in each[0]}


def assert_same_history(model, expected):
    pd.testing.assert_frame_equal(*(pd.DataFrame(m.history) for m in (model, expected)), rtol=1e-3)


def of_member(arrays, number, shared=()):
    return {name: values if name in shared else values[number] for name, values in arrays.items()}


@pytest.mark.parametrize(
    ("source", "unit", "shared", "is_in_lanes"),
    [
        pytest.param(MASKED, 3, ["X", "importance"], True, id="masks"),
        pytest.param(MASKED, 60, ["X", "Z", "mask"], False, id="wide"),
        pytest.param(LOOKUP, 2, ["next"], True, id="lookups"),
        pytest.param(SPIKING, 4, [], True, id="surrogate"),
        pytest.param(ROOTED, 1, [], True, id="root of a sum"),
        pytest.param(NOISY, 2, ["X", "Z"], True, id="noise"),
        pytest.param(LAST_STEP, 2, [], True, id="last step"),
        pytest.param(BACKWARD, 2, [], False, id="backward"),
    ],
)
def test_each_member_equals_a_lone_run(source, unit, shared, is_in_lanes):
    arrays, random = arrays_for(source, 19, shared=shared), np.random.default_rng(1)
    lengths = random.integers(1, 7, (19, 5))

    def trained(trainer, arrays, lengths):
        losses = [trainer.step(arrays, lengths), trainer.step(arrays)]
        model = trainer.fit(arrays, 3, 2, lengths)
        return losses, model, trainer.fit(arrays, 4, 3, lengths, valid=0.3, patience=1)

    together = trainer_for(source, unit, members=19, seed=7, clip=0.5, threads=2, **RATES)
    losses, *models = trained(together, arrays, lengths)
    assert (together._lanes > 1) == is_in_lanes
    for n in (0, 5, 18):
        rates = {name: values[n] for name, values in RATES.items()}
        alone = trainer_for(source, unit, seed=7 + n, clip=0.5, **rates)
        expected, *lone_models = trained(alone, of_member(arrays, n, shared), lengths[n])
        assert [each[n] for each in losses] == pytest.approx(expected, rel=1e-4)
        assert_same(of_member(together.weights, n), alone.weights, 1e-4)
        for model, lone in zip(models, lone_models, strict=True):
            assert_same_history(model.members[n], lone)


def test_a_member_is_untouched_by_its_neighbours_and_by_threads():
    arrays, lengths = arrays_for(PLAIN, 20), np.full((20, 5), 3)
    others, longer = arrays_for(PLAIN, 20, seed=1), np.full((20, 5), 6)
    for name in arrays:
        others[name][4], longer[4] = arrays[name][4], 3
    others["X"][4, 3:] = np.nan  # padding
    first, second = (
        trainer_for(PLAIN, members=20, threads=threads).fit(given, 3, 2, steps).weights
        for threads, given, steps in ((1, arrays, lengths), (2, others, longer))
    )
    assert_same(of_member(second, 4), of_member(first, 4), 0)


def test_a_step_that_overflows_is_undone_for_that_member_alone():
    arrays = arrays_for(PLAIN, 12)
    trainer, undisturbed = trainer_for(PLAIN, members=12), trainer_for(PLAIN, members=12)
    huge = arrays["Z"] * np.where(np.arange(12) == 2, 1e30, 1)[:, None, None, None]
    with pytest.warns(UserWarning, match="update of member 2 overflowed"):
        losses = trainer.step(arrays | {"Z": huge})
    assert np.isfinite(losses).tolist() == [n != 2 for n in range(12)]
    undisturbed.step(arrays)
    assert_same(of_member(trainer.weights, 3), of_member(undisturbed.weights, 3), 0)
    trainer.step(arrays)
    assert_same(of_member(trainer.weights, 2), of_member(undisturbed.weights, 2), 0)


def test_a_member_that_diverges_in_a_fit_leaves_the_rest_alone():
    arrays, options = arrays_for(PLAIN, 12), {"members": 12, "optimizer": "sgd", "clip": 0}
    rates = np.where(np.arange(12) == 2, 30, 0.01)
    with pytest.warns(UserWarning, match="member 2 stopped early.* diverged in epoch"):
        model = trainer_for(PLAIN, learning_rate=rates, **options).fit(arrays, 20, 2)
    expected = trainer_for(PLAIN, learning_rate=0.01, **options).fit(arrays, 20, 2)
    assert all(np.isfinite(w).all() for w in model.weights.values())
    assert len(model.members[2].history) < 20
    assert_same(model.members[3].weights, expected.members[3].weights, 0)
    assert model.members[3].history == expected.members[3].history
    with pytest.raises(elman.Diverged):
        trainer_for(PLAIN, learning_rate=30, **options).fit(arrays, 20, 2)


def test_a_populations_model_saves_and_runs_each_member(tmp_path):
    arrays, first = arrays_for(PLAIN, 6), np.arange(18.0).reshape(6, 3)
    trainer = trainer_for(PLAIN, members=6, seed=[9, 8, 7, 6, 5, 4], weights={"bias": first})
    np.testing.assert_array_equal(trainer.weights["bias"], first)
    trainer.fit(arrays, 2).save(tmp_path / "model")
    model, lengths = elman.load(tmp_path / "model"), np.arange(30).reshape(6, 5) % 6 + 1
    assert_same(model.weights, trainer.weights, 0)
    assert [record["seed"] for record in model.history[::2]] == [9, 8, 7, 6, 5, 4]
    found = model.run(arrays, lengths=lengths)
    assert_same(of_member(found, 1), model.members[1].run(of_member(arrays, 1), lengths=lengths[1]))
    copied = pickle.loads(pickle.dumps(trainer))
    np.testing.assert_allclose(copied.step(arrays, lengths), found["loss"], rtol=1e-5)
    with pytest.raises(elman.ElmanError, match="`members`"):
        model.to_onnx(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("change", "lengths", "message"),
    [
        (lambda a: {"token": a["token"][:3]}, None, "must come first and have size 6"),
        (
            lambda a: {"token": a["token"] + 7 * (np.arange(6) == 4)[:, None, None]},
            None,
            r"token\[4",
        ),
        (lambda a: {}, np.ones((5, 5), int), "`lengths` has shape"),
        (lambda a: {}, np.arange(30).reshape(6, 5) % 8, "between 0 and 6"),
    ],
)
def test_a_members_bad_arrays_are_refused(change, lengths, message):
    arrays = arrays_for(LOOKUP, 6)
    with pytest.raises(elman.ElmanError, match=message):
        trainer_for(LOOKUP, members=6).step(arrays | change(arrays), lengths)


def test_a_batch_that_goes_through_in_parts_gives_the_interpreters_gradient():
    source = elman.Network.bundled()["selective-ssm"]
    network = elman.Network(
        source + "let loss = sum[t, b, h](Y[t, b, h] ^ 2) / batch + sum[h](skip[h]);"
    )
    arrays = {"X": np.random.default_rng(0).normal(size=(60, 7, 3)).astype(np.float32)}
    options = {"optimizer": "sgd", "learning_rate": 1, "momentum": 0, "clip": 0}
    trainer = elman.Trainer(network, size={"feature": 3}, threads=2, **options)
    before = trainer.weights
    trainer.step(arrays)
    (engine,) = trainer._engines._made.values()
    assert engine._room.turns > 1
    expected = network.gradients(arrays | before, wrt=list(before), backend="reference")
    assert_same({name: before[name] - w for name, w in trainer.weights.items()}, expected, 1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"network": "gru", "per": "sequence", "valid": 0.2, "dropout": 0.1},
        {"network": "elman", "update_every": 3, "initial_context": 0.5},
        {"network": "jordan", "update_every": 3, "batch_size": 2},
    ],
)
def test_an_ensemble_of_vectors_in_lanes_equals_its_seeds_alone(options):
    random, is_stream = np.random.default_rng(0), "update_every" in options
    inputs = [
        random.normal(size=(n, 2)) for n in ([50] if is_stream else random.integers(1, 9, 25))
    ]
    targets = [x[:, :1].cumsum(axis=0) if is_stream else x.sum() for x in inputs]
    options = {"targets": targets, "hidden": 2, "epochs": 4, **options}
    ensemble, alone = (
        elman.train(inputs, ensemble=8, **options),
        elman.train(inputs, seed=5, **options),
    )
    assert any(step.lanes > 1 for step in compiled_steps(ensemble))
    assert_same(ensemble.members[5].weights, alone.weights, 1e-4)
    assert_same_history(ensemble.members[5], alone)


def compiled_steps(model):
    objectives = (
        made for made in model.trained.task.cache._made.values() if hasattr(made, "metric")
    )
    return [step for objective in objectives for step in objective.cache._made.values()]


def test_short_epochs_run_together_and_give_the_same_model():
    arrays = batch_for(NOISY, np.random.default_rng(0))
    watched = trainer_for(NOISY, schedule="cosine").fit(arrays, 9, 2, after_epoch=lambda _: None)
    together = trainer_for(NOISY, schedule="cosine").fit(arrays, 9, 2)
    assert together.history == watched.history
    assert_same(together.weights, watched.weights, 0)
