"""What one state of training gives every fit: resuming, streams, float64 and empty sequences."""

import copy
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import elman
from elman._training import checkpoint
from own_losses import CELL, LOOKUP, MASKED, PLAIN, ROOTED, batch_for
from support import assert_same, lexicon, wait_for

HEAD = "axis time: time; axis batch: batch; input X[time, batch];"
NOISY = CELL + "let loss = sum[t, b](error[t, b] * (1 + normal(0.1))) / batch;"
LAST_STEP = CELL + "let loss = sum[b](1 + error[time - 1, b]) / batch;"
SGD = {"optimizer": "sgd", "momentum": 0, "clip": 0, "learning_rate": 0.01}


def trainer_for(source, **options):
    size = {"unit": 3} | ({"feature": 3, "target": 2} if "axis target" in source else {})
    return elman.Trainer(elman.Network(source), size=size, **options)


def arrays_for(source, **sizes):
    return batch_for(source, np.random.default_rng(0), **sizes)


def sequences(arrays, chosen, steps=slice(None)):
    """Arrays are [time, batch, …], [batch] or single numbers."""
    return {
        name: a[steps, chosen] if a.ndim > 1 else a[chosen] if a.ndim else a
        for name, a in arrays.items()
    }


def test_a_member_that_has_stopped_is_left_alone_by_the_others():
    network = elman.Network(f"""{HEAD} input Z[time, batch]; param w = 0.0;
        let loss = sum[t, b]((w * X[t, b] - Z[t, b]) ^ 2) / (time * batch);""")
    X = np.random.default_rng(0).normal(size=(5, 32))
    found = []
    for members, rate in ((None, 0.1), (16, 0.1), (16, [0.1] + [0.001] * 15)):
        trainer = elman.Trainer(network, members=members, learning_rate=rate)
        trainer.fit({"X": X, "Z": 2 * X}, 60, 8, valid={"X": X, "Z": X}, patience=2)
        trainer.fit({"X": X, "Z": 2 * X}, 3, 8)
        found.append(np.ravel(trainer.weights["w"])[0])
    assert found == pytest.approx([found[0]] * 3, rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [{}, {"members": 9, "schedule": "cosine"}, {"update_every": 2, "precision": "float64"}],
)
def test_a_resumed_fit_equals_an_unbroken_one(options, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN", 0)
    monkeypatch.setattr(checkpoint, "_MOST_SHARE_OF_TIME", float("inf"))
    arrays, epochs = arrays_for(NOISY, size=12), []

    def fit(after_epoch=None, **more):
        trainer = trainer_for(NOISY, learning_rate=0.3, **options)
        trainer.fit(arrays, 8, 4, valid=0.25, patience=2, after_epoch=after_epoch, **more)
        return trainer.fit(arrays, 1, 4, valid=0.25)

    def interrupt(model):
        epochs.append(model.history[-1]["epoch"])
        if len(epochs) == 3:
            raise KeyboardInterrupt

    saving = {"checkpoint": tmp_path / "checkpoint", "resume": True}
    with pytest.raises(elman.Interrupted):
        fit(interrupt, **saving)
    resumed, unbroken = fit(interrupt, **saving), fit()
    assert epochs[:4] == [1, 2, 3, 3]
    assert resumed.as_bytes() == unbroken.as_bytes()
    with pytest.raises(elman.ElmanError, match="a run with other data"):
        trainer_for(NOISY, **options).fit(arrays_for(NOISY), **saving)


KILLED = f"""
import sys, elman, numpy as np
from elman._training import checkpoint
checkpoint._SECONDS_BETWEEN, checkpoint._MOST_SHARE_OF_TIME = 0, float("inf")
X = np.random.default_rng(0).normal(size=(20, 64, 5))
trainer = elman.Trainer(elman.Network({NOISY!r}), size={{"unit": 3}}, members=4)
arrays = {{"X": X[..., :3], "Z": X[..., 3:]}}
trainer.fit(arrays, 300, 4, valid=0.1, checkpoint=sys.argv[1], resume=True).save(sys.argv[2])
"""


@pytest.mark.slow
def test_a_killed_fit_resumes_to_the_same_file(tmp_path):
    script, saved = [sys.executable, "-c", KILLED], tmp_path / "checkpoint"
    subprocess.run([*script, "other", "unbroken"], cwd=tmp_path, check=True)
    with subprocess.Popen([*script, saved, "resumed"], cwd=tmp_path) as process:
        wait_for(lambda: saved.exists() and saved.stat().st_size > 6_000)
        process.kill()
    assert not (tmp_path / "resumed").exists()
    subprocess.run([*script, saved, "resumed"], cwd=tmp_path, check=True)
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()


STARTED = """
    axis time: time; axis batch: batch; axis feature; axis unit; axis target;
    input X[time, batch, feature]; input Z[time, batch, target]; input start[batch, unit] = 0.25;
    param W[unit, feature]; param R[out unit, in unit]; param V[target, unit];
    let h[-1, b, j] = start[b, j];
    let h[t in 0..time, b, j] =
        tanh(sum[i](W[j, i] * X[t, b, i]) + sum[k](R[j, k] * h[t - 1, b, k]));
    let last[b, j] = h[time - 1, b, j];
    let loss = sum[t, b, o]((sum[j](V[o, j] * h[t, b, j]) - Z[t, b, o]) ^ 2) / batch;
"""


def by_hand(weights, arrays, lengths, chunk):
    """Truncated BPTT in the interpreter, with each chunk's last state as the next one's start."""
    network, state = elman.Network(STARTED), np.full((len(lengths), 3), 0.25)
    for first in range(0, max(lengths), chunk):
        live = np.flatnonzero(lengths > first)
        given = sequences(arrays, live, slice(first, first + chunk)) | {"start": state[live]}
        how = {"lengths": np.minimum(lengths[live] - first, chunk), "backend": "reference"}
        state[live] = network.run(given | weights, "last", **how)["last"]
        gradients = network.gradients(given | weights, wrt=list(weights), **how)
        weights = {name: w - 0.01 * gradients[name] for name, w in weights.items()}
    return weights


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 2}, {"members": 9}])
def test_a_stream_carries_its_state_from_chunk_to_chunk(options):
    arrays, lengths = arrays_for(STARTED, steps=11), np.array([4, 11, 2, 11, 7])
    options = {"update_every": 3, "precision": "float64", **SGD, **options}
    fitted, stepped = trainer_for(STARTED, **options), trainer_for(STARTED, **options)
    expected = fitted.model().members[0].weights
    for _ in range(2):
        for batch in (slice(3), slice(3, 5)):
            expected = by_hand(expected, sequences(arrays, batch), lengths[batch], 3)
            stepped.reset()
            for first in range(0, 11, 3):
                chunk = sequences(arrays, batch, slice(first, first + 3))
                stepped = copy.deepcopy(stepped) if first == 6 else stepped
                stepped.step(chunk, (lengths[batch] - first).clip(0, 3))
    fitted.fit(arrays, 2, 3, lengths)
    for trainer in (fitted, stepped):
        assert_same(trainer.model().members[0].weights, expected, 1e-12)


def test_a_stream_says_what_it_cannot_take():
    source = CELL + "let loss = sum[t, b](error[t, b]) / (time * batch);"
    trainer, arrays = trainer_for(source, update_every=6), arrays_for(source)
    with pytest.raises(elman.ElmanError, match="first chunk"):
        trainer.step(arrays, [6, 0, 6, 6, 6])
    assert trainer.step(arrays) == pytest.approx(trainer_for(source).step(arrays))
    for sizes, message in (({"steps": 7}, "one chunk at a time"), ({"size": 2}, r"`reset\(\)`")):
        with pytest.raises(elman.ElmanError, match=message):
            trainer.step(arrays_for(source, **sizes))


@pytest.mark.parametrize("members", [None, 9])
def test_float64_keeps_every_digit(members, tmp_path):
    trainer, arrays = (
        trainer_for(MASKED, precision="float64", members=members, **SGD),
        arrays_for(MASKED),
    )
    arrays["mask"] = arrays["mask"].astype(float)
    before = trainer.model().members[-1].network
    trainer.step(arrays)
    trainer.model().save(tmp_path / "model")
    gradients = before.gradients(arrays, backend="reference")
    expected = {name: before.weights[name] - 0.01 * gradients[name] for name in trainer.weights}
    assert_same(elman.load(tmp_path / "model").members[-1].weights, expected, 1e-14)


def test_weights_can_be_set():
    arrays, matrix = arrays_for(PLAIN), np.eye(3) / 2
    given, assigned = trainer_for(PLAIN, weights={"R": matrix}), trainer_for(PLAIN)
    for wrong, message in (
        ({"Q": 1}, "no parameter `Q`"),
        ({"bias": 1, "R": np.eye(2)}, "has shape"),
    ):
        with pytest.raises(elman.ElmanError, match=message):
            assigned.weights = wrong
    assigned.weights = {"R": matrix}
    assert [given.step(arrays) for _ in range(3)] == [assigned.step(arrays) for _ in range(3)]
    population = trainer_for(PLAIN, members=2, freeze="R")
    population.weights = {"R": [matrix, 2 * matrix]}
    assert population.fit(arrays, 1).weights["R"][1].tolist() == np.eye(3).tolist()


@pytest.mark.parametrize("source", [MASKED, ROOTED, LOOKUP, NOISY, LAST_STEP])
def test_a_sequence_of_no_steps_counts_for_nothing(source):
    arrays = arrays_for(source, size=9)
    lengths = np.random.default_rng(1).integers(0, 7, (9, 9)) * (np.arange(9) != 4)
    lengths[3, :6] = 0
    padded = {name: a.astype(float) for name, a in arrays.items()}
    for values in (a for a in padded.values() if a.ndim):
        values[(slice(None), 4) if values.ndim > 1 else 4] = np.nan

    def trained(trainer, arrays, lengths):
        loss = trainer.step(arrays, lengths)
        return loss, trainer.fit(arrays, 3, 3, lengths, valid=0.2)

    losses, together = trained(trainer_for(source, members=9), padded, lengths)
    for member in (0, 3, 8):
        live = np.flatnonzero(lengths[member])
        loss, alone = trained(
            trainer_for(source, seed=member), sequences(arrays, live), lengths[member, live]
        )
        assert losses[member] == pytest.approx(loss, rel=1e-5)
        assert_same(together.members[member].weights, alone.weights, 1e-4)
        expected = alone.history[-1]["valid_loss"]
        assert together.members[member].history[-1]["valid_loss"] == pytest.approx(
            expected, rel=1e-4
        )


def test_a_member_with_no_steps_has_no_update():
    trainer, arrays = trainer_for(PLAIN, members=9), arrays_for(PLAIN)
    before, lengths = trainer.weights["R"], np.outer(np.arange(9) != 2, np.full(5, 6))
    assert np.isnan(trainer.step(arrays, lengths)).tolist() == (np.arange(9) == 2).tolist()
    assert (trainer.weights["R"] == before).all(axis=(1, 2)).tolist() == (
        np.arange(9) == 2
    ).tolist()
    with pytest.raises(elman.ElmanError, match="member 2 is empty"):
        trainer.fit(arrays, lengths=lengths)


WORDS = lexicon(150)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (WORDS + WORDS[::3], {"batch_size": 9, "patience": 1, "learning_rate": 0.2}),
        (dict(zip(WORDS, range(1, 151), strict=True)), {"weight": "token"}),
        ([" ".join(WORDS)], {"kind": "text", "update_every": 7}),
        (np.sin(np.arange(80) / 3), {"kind": "series", "window": 4}),
    ],
    ids=["words", "tokens", "text", "series"],
)
def test_a_small_ensemble_of_any_kind_runs_in_lanes_and_equals_its_seeds(data, options, tmp_path):
    options = {"hidden": 2, "epochs": 4, **options}
    ensemble = elman.train(data, ensemble=8, checkpoint=tmp_path / "checkpoint", **options)
    objective = ensemble.trained.task.objective(ensemble.settings)
    assert any(step.lanes > 1 for step in objective.cache._made.values())
    for seed in (0, 5):
        alone = elman.train(data, seed=seed, **options)
        assert_same(ensemble.members[seed].weights, alone.weights, 2e-3)
        assert len(ensemble.members[seed].history) == len(alone.history)


RECURRENT = elman.Network(
    elman.Network.bundled()["elman"] + "let loss = sum[t, b, h](Y[t, b, h] ^ 2) / (time * batch);"
)


def test_room_is_asked_for_each_batch_and_not_for_the_longest_times_the_widest(monkeypatch):
    asked = []
    monkeypatch.setattr("elman._training.engine.require_memory", lambda size, _: asked.append(size))
    trainer = elman.Trainer(RECURRENT, size={"unit": 16}, threads=1)
    for shape in ((4, 4000, 1), (2000, 10, 1)):
        trainer.step({"X": np.ones(shape)})
    assert len(asked) == 2 and max(asked) < 2000 * 4000  # not a byte for each


def test_the_estimate_of_memory_is_true(monkeypatch):
    asked = []
    monkeypatch.setattr("elman._training.engine.require_memory", lambda size, _: asked.append(size))
    arrays = {"X": np.ones((50, 20, 1), np.float32)}
    elman.Trainer(RECURRENT, size={"unit": 200}).step(arrays)  # so that its imports are done
    tracemalloc.start()
    elman.Trainer(RECURRENT, size={"unit": 200}, members=100, threads=1).fit(arrays, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert asked[-1] == pytest.approx(peak, rel=0.15)


def test_a_population_that_cannot_fit_is_refused_before_it_is_made():
    trainer = elman.Trainer(RECURRENT, size={"unit": 4000, "feature": 1}, members=100_000)
    for call in (lambda: trainer.step({"X": np.ones((2, 2, 1))}), trainer.model):
        with pytest.raises(elman.ElmanError, match=r"would need [\d,]{6} GiB"):
            call()


@pytest.mark.filterwarnings("ignore:Training of member 15")
def test_a_loss_that_rises_and_falls_again_is_judged_alike_whoever_else_runs_or_watches():
    network = elman.Network(
        f"{HEAD} param w = 0.0; let loss = sum[t, b]((w * X[t, b] - 1) ^ 2) / 8;"
    )
    data = {"X": np.ones((2, 4))}
    models = [
        elman.Trainer(network, learning_rate=5).fit(data, 200, after_epoch=lambda _: None),
        elman.Trainer(network, members=16, learning_rate=[5] * 15 + [1e30]).fit(data, 200),
        elman.Trainer(network, members=2, learning_rate=5).fit(data, [200, 3]),
    ]
    assert [model.members[0].weights["w"] for model in models] == pytest.approx([1] * 3, abs=1e-3)


def test_a_stream_may_end_with_fewer_sequences_than_threads():
    arrays = arrays_for(STARTED, size=3)
    one, two = (trainer_for(STARTED, update_every=4, threads=n).fit(arrays, 2, 2) for n in (1, 2))
    assert_same(two.weights, one.weights, 1e-5)
    timed = elman.Network(
        f"{HEAD} input m[time]; param w; let loss = sum[t, b](m[t] * w * X[t, b]);"
    )
    with pytest.raises(elman.ElmanError, match="`m` runs over time and has no batch axis"):
        elman.Trainer(timed, update_every=2).fit({"X": np.ones((4, 2)), "m": np.ones(4)})
