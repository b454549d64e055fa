"""`elman.Trainer`, against PyTorch's optimisers and losses written by hand."""

import copy
import pickle

import numpy as np
import pytest

import elman
from own_losses import CELL, LOOKUP, MASKED, PLAIN, ROOTED, SPIKING, batch_for
from support import HEADER, assert_same

# With one-hot sequences, each moves its own weight.
COUNTER = elman.Network(
    HEADER + "param w[feature] = 0.0; let loss = sum[t, b, i](X[t, b, i] * w[i]);"
)


def states_and_errors(torch, w, a):
    state, states = torch.zeros(a["X"].shape[1], len(w["R"])), []
    for x in a["X"]:
        states.append(state := torch.tanh(x @ w["W"].T + state @ w["R"].T + w["bias"]))
    states = torch.stack(states) * a["live"][..., None]
    return states, ((states @ w["V"].T - a["Z"]) ** 2).sum(2) * a["live"]


def plain_loss(torch, w, a):
    return states_and_errors(torch, w, a)[1].sum(0).mean()


def masked_loss(torch, w, a):
    states, errors = states_and_errors(torch, w, a)
    penalties = a["penalty"] * states.abs().sum() / states.shape[1] + 0.1 * (w["R"] ** 2).sum()
    return (a["importance"] * a["mask"] * errors).sum() / a["live"].sum() + penalties


def rooted_loss(torch, w, a):
    return states_and_errors(torch, w, a)[1].sum().sqrt()


def lookup_loss(torch, w, a):
    state, loss = torch.zeros(a["token"].shape[1], len(w["R"])), 0
    for token, wanted, live in zip(a["token"], a["next"], a["live"], strict=True):
        state = torch.tanh(w["E"][token] + state @ w["R"].T)
        errors = torch.nn.functional.cross_entropy(state @ w["V"].T, wanted, reduction="none")
        loss += (errors * live).mean()
    return loss


def spiking_loss(torch, w, a):
    v = s = torch.zeros(a["X"].shape[1], len(w["R"]))
    loss = 0
    for x, live in zip(a["X"], a["live"], strict=True):
        v = 0.9 * v - s + x @ w["W"].T + s @ w["R"].T
        soft = torch.sigmoid(5 * (v - 1))
        s = soft + ((v > 1).float() - soft).detach()
        loss += (((s - 0.5) ** 2 + 0.3 * s).sum(1) * live).mean()
    return loss


def trainer_for(source, **options):
    axes = {"unit": 11, "feature": 3, "target": 2}
    size = {axis: count for axis, count in axes.items() if f"axis {axis}" in source}
    return elman.Trainer(elman.Network(source), size=size, **options)


class InTorch:
    """The same training, by hand."""

    def __init__(self, torch, weights, loss, optimizer="adamw", clip=1.0, freeze=(), **options):
        self.torch, self.loss, self.clip = torch, loss, clip
        self.leaves = {
            n: torch.tensor(w, requires_grad=n not in freeze) for n, w in weights.items()
        }
        decay, rate = options.get("weight_decay", 0), options["learning_rate"]
        groups = [
            {"params": [w], "weight_decay": decay * (w.ndim > 1)} for w in self.leaves.values()
        ]
        if optimizer == "sgd":
            self.optimiser = torch.optim.SGD(groups, rate, momentum=options.get("momentum", 0))
        else:
            self.optimiser = torch.optim.AdamW(groups, rate)

    def step(self, arrays, lengths=None):
        steps, size = next(iter(arrays.values())).shape[:2]
        live = np.arange(steps)[:, None] < (np.full(size, steps) if lengths is None else lengths)
        given = {
            name: self.torch.tensor(values if values.dtype.kind == "i" else values.astype("f4"))
            for name, values in {**arrays, "live": live}.items()
        }
        self.optimiser.zero_grad()
        (loss := self.loss(self.torch, self.leaves, given)).backward()
        if self.clip:
            self.torch.nn.utils.clip_grad_norm_(self.leaves.values(), self.clip)
        self.optimiser.step()
        return loss.item()

    @property
    def weights(self):
        return {name: w.detach().numpy() for name, w in self.leaves.items()}


ADAMW = {"learning_rate": 0.01, "weight_decay": 0.1}
SGD = {"optimizer": "sgd", "learning_rate": 0.02, "momentum": 0.8, "clip": 0}


@pytest.mark.parametrize(
    ("source", "loss", "options", "threads"),
    [
        pytest.param(MASKED, masked_loss, ADAMW, 1, id="masks and penalties"),
        pytest.param(MASKED, masked_loss, SGD, 2, id="masks and penalties on two threads"),
        pytest.param(ROOTED, rooted_loss, {**SGD, "freeze": ["R"]}, None, id="root of a sum"),
        pytest.param(LOOKUP, lookup_loss, ADAMW, 1, id="lookups"),
        pytest.param(LOOKUP, lookup_loss, SGD, 2, id="lookups on two threads"),
        pytest.param(SPIKING, spiking_loss, SGD | {"learning_rate": 0.003}, 1, id="surrogate"),
    ],
)
def test_steps_equal_pytorchs_while_the_sizes_change(torch, source, loss, options, threads):
    trainer, random = trainer_for(source, threads=threads, **options), np.random.default_rng(0)
    first = trainer.weights
    peer = InTorch(torch, first, loss, **options)
    for number, (steps, size) in enumerate([(6, 5), (3, 2), (9, 21), (6, 5), (1, 1), (12, 8)] * 2):
        arrays = batch_for(source, random, steps, size)
        lengths = random.integers(1, steps + 1, size) if number % 4 > 1 else None
        assert trainer.step(arrays, lengths) == pytest.approx(peer.step(arrays, lengths), rel=1e-4)
        assert_same(trainer.weights, peer.weights, 1e-4)
    moved = {name for name, w in trainer.weights.items() if np.abs(w - first[name]).max() > 0.005}
    assert moved == first.keys() - set(options.get("freeze", ()))


def test_fit_and_step_share_one_optimiser(torch):
    trainer, random = trainer_for(MASKED, **ADAMW), np.random.default_rng(0)
    peer = InTorch(torch, trainer.weights, masked_loss, **ADAMW)
    arrays, lengths = batch_for(MASKED, random, 7, 9), random.integers(1, 6, 9)
    losses = [trainer.step(arrays, lengths)]
    losses += [r["train_loss"] for r in trainer.fit(arrays, 3, 9, lengths).history]
    losses += [trainer.step(arrays, lengths)]
    losses += [trainer.fit(arrays, 1, 9, lengths).history[-1]["train_loss"]]
    assert losses == pytest.approx([peer.step(arrays, lengths) for _ in losses], rel=1e-4)
    assert_same(trainer.weights, peer.weights, 1e-4)
    model = trainer.model()
    assert [record["epoch"] for record in model.history] == [1, 2, 3, 4]
    assert model.settings["updates"] == 6


def test_the_learning_rate_can_be_set_between_steps(torch):
    trainer, arrays = trainer_for(PLAIN, **ADAMW), batch_for(PLAIN, np.random.default_rng(0))
    peer = InTorch(torch, trainer.weights, plain_loss, **ADAMW)
    for rate in (0.1, 0.001, 0.03):
        trainer.learning_rate = rate
        for group in peer.optimiser.param_groups:
            group["lr"] = rate
        trainer.step(arrays), peer.step(arrays)
    assert_same(trainer.weights, peer.weights, 1e-4)


def test_an_epoch_sees_every_sequence_once():
    trainer = elman.Trainer(COUNTER, optimizer="sgd", learning_rate=1, momentum=0, clip=0)
    trainer.fit({"X": np.eye(23)[None]}, epochs=2, batch_size=4)
    np.testing.assert_array_equal(trainer.weights["w"], np.full(23, -2))


def test_held_out_data_picks_the_epoch_and_the_callback_sees_each():
    random, seen = np.random.default_rng(0), []
    arrays, held_out = batch_for(PLAIN, random, 6, 8), batch_for(PLAIN, random, 4, 7)
    for each in (arrays, held_out):
        each["Z"] += each["X"][..., :2]
    trainer = trainer_for(PLAIN, learning_rate=0.03)
    model = trainer.fit(arrays, 30, 4, valid=held_out, after_epoch=seen.append)
    measured = [each.run(held_out, "loss", backend="reference")["loss"].item() for each in seen]
    assert [record["valid_loss"] for record in model.history] == pytest.approx(measured, rel=1e-4)
    assert 0 < np.argmin(measured) < len(seen) - 1 == 29  # the noise is then learned by heart
    assert_same(model.weights, seen[np.argmin(measured)].weights, 0)
    assert_same(trainer.weights, model.weights, 0)
    assert (
        len(trainer_for(PLAIN).fit(arrays, 9, after_epoch=lambda m: len(m.history) == 2).history)
        == 2
    )
    patient = trainer_for(PLAIN, learning_rate=0.03).fit(arrays, 30, 4, valid=held_out, patience=2)
    assert len(patient.history) < 30


def test_a_fraction_is_held_out_and_never_trained_on():
    trainer = elman.Trainer(COUNTER)
    for _ in range(2):
        trainer.fit({"X": np.eye(20)[None]}, 2, valid=0.25)
    assert (trainer.weights["w"] == 0).sum() == 5


def test_a_copy_goes_on_alike_and_apart():
    trainer, arrays = trainer_for(PLAIN), batch_for(PLAIN, np.random.default_rng(0))
    trainer.step(arrays)
    copies = [copy.deepcopy(trainer), pickle.loads(pickle.dumps(trainer))]
    expected = trainer.fit(arrays, 2, 2).weights
    for each in copies:
        assert_same(each.fit(arrays, 2, 2).weights, expected, 0)
    assert_same(trainer.weights, expected, 0)


def test_seeds_decide_everything():
    arrays = batch_for(PLAIN, np.random.default_rng(0), 5, 12)
    first, again, other = (trainer_for(PLAIN, seed=n).fit(arrays, 2, 4).weights for n in (1, 1, 2))
    assert_same(first, again, 0)
    assert not np.allclose(first["R"], other["R"])


def test_sizes_come_from_weights_and_from_the_first_arrays():
    trainer = elman.Trainer(elman.Network(PLAIN), weights={"R": np.eye(4)}, freeze="R")
    with pytest.raises(elman.ElmanError, match="`feature` has no size yet"):
        trainer.model()
    trainer.step(batch_for(PLAIN, np.random.default_rng(0)))
    assert trainer.weights["W"].shape == (4, 3)
    np.testing.assert_array_equal(trainer.weights["R"], np.eye(4))


@pytest.mark.parametrize(
    ("source", "change", "message"),
    [
        (PLAIN, lambda a: {"X": a["X"]}, "No array was given for Z"),
        (PLAIN, lambda a: a | {"X": a["X"][..., :2]}, "X.* has shape"),
        (PLAIN, lambda a: a | {"X": a["X"][1:]}, "time"),
        (PLAIN, lambda a: a | {"x": a["X"]}, "`x`"),
        (PLAIN, lambda a: a | {"X": a["X"] * np.nan}, "is missing"),
        (PLAIN, lambda a: a | {"X": a["X"] * 1e60}, "is inf in float32"),
        (PLAIN, lambda a: a | {"X": "text"}, "`X`"),
        (PLAIN, lambda a: a | {"R": np.eye(11)}, "`R` is a parameter"),
        (PLAIN, lambda a: a["X"], "by name"),
        (LOOKUP, lambda a: a | {"token": a["token"] + 7}, r"`token\["),
        (LOOKUP, lambda a: a | {"next": a["next"] - 7}, r"`next\["),
        (LOOKUP, lambda a: a | {"token": a["token"] + 0.5}, r"`token\["),
    ],
)
def test_bad_arrays_are_refused_and_change_nothing(source, change, message):
    arrays = batch_for(source, np.random.default_rng(0))
    trainer, undisturbed = trainer_for(source), trainer_for(source)
    for _ in range(2):
        for call in (trainer.step, trainer.fit, lambda bad: trainer.fit(arrays, valid=bad)):
            with pytest.raises(elman.ElmanError, match=f"{message}|`valid=` takes"):
                call(change(arrays))
        assert trainer.step(arrays) == undisturbed.step(arrays)
    assert_same(trainer.weights, undisturbed.weights, 0)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (CELL, {}, "`loss`"),
        (CELL, {"loss": "error"}, "`error` runs along time, batch, and a loss is one number"),
        (PLAIN, {"freeze": "Q"}, "Q"),
        (PLAIN, {"learning_rate": -1}, "learning_rate"),
        (PLAIN, {"weights": {"R": np.eye(3)}}, "another size"),
        (PLAIN, {"members": 0}, "`members=`"),
        (PLAIN, {"members": 3, "learning_rate": [0.1, 0.2]}, "has 2 values. Give one, or 3"),
        (PLAIN, {"members": 3, "weights": {"bias": np.ones((2, 11))}}, "each member's own"),
    ],
)
def test_what_cannot_be_trained_is_refused(source, options, message):
    with pytest.raises(elman.ElmanError, match=message):
        trainer_for(source, **options)


def test_what_would_be_ignored_is_refused():
    arrays = batch_for(PLAIN, np.random.default_rng(0))
    with pytest.raises(elman.ElmanError, match="`step` has no last update"):
        trainer_for(PLAIN, schedule="cosine").step(arrays)
    with pytest.raises(elman.ElmanError, match="`patience=` needs held-out data"):
        trainer_for(PLAIN).fit(arrays, patience=3)
    with pytest.raises(elman.ElmanError, match="threads"):
        trainer_for(ROOTED, threads=2).step(arrays)


def test_a_step_that_overflows_is_undone():
    arrays = batch_for(PLAIN, np.random.default_rng(0))
    trainer, undisturbed = trainer_for(PLAIN), trainer_for(PLAIN)
    trainer.step(arrays), undisturbed.step(arrays)
    with pytest.raises(elman.Diverged) as raised:
        trainer.step(arrays | {"Z": arrays["Z"] * 1e30})
    assert_same(raised.value.model.weights, undisturbed.weights, 0)
    trainer.step(arrays), undisturbed.step(arrays)
    assert_same(trainer.weights, undisturbed.weights, 0)


def test_a_fit_that_diverges_or_is_interrupted_leaves_a_usable_trainer():
    arrays = batch_for(PLAIN, np.random.default_rng(0), 6, 16)
    trainer = trainer_for(PLAIN, optimizer="sgd", learning_rate=1e3, momentum=0.9, clip=0)
    with pytest.raises(elman.Diverged, match="diverged in epoch"):
        trainer.fit(arrays, 50, 2)
    assert all(np.isfinite(w).all() for w in trainer.weights.values())

    def press_ctrl_c(model):
        if len(model.history) == 2:
            raise KeyboardInterrupt

    trainer = trainer_for(PLAIN)
    with pytest.raises(elman.Interrupted) as raised:
        trainer.fit(arrays, 50, after_epoch=press_ctrl_c)
    assert len(raised.value.model.history) == 2
    assert trainer.step(arrays) == pytest.approx(raised.value.model.run(arrays)["loss"], rel=1e-5)


def test_the_model_saves_runs_and_exports(torch, tmp_path):
    import onnxruntime

    arrays = batch_for(MASKED, np.random.default_rng(0))
    model = trainer_for(MASKED).fit(arrays, 2)
    model.save(tmp_path / "model")
    loaded = elman.load(tmp_path / "model")
    assert (loaded.kind, loaded.history, loaded.settings) == (
        "custom",
        model.history,
        model.settings,
    )
    assert_same(loaded.weights, model.weights, 0)
    x = arrays["X"].astype("f4")
    leaves = {name: torch.tensor(w) for name, w in model.weights.items()}
    given = {"X": torch.tensor(x), "Z": 0, "live": torch.ones(6, 5)}
    expected = (states_and_errors(torch, leaves, given)[0] @ leaves["V"].T).numpy()
    assert_same(loaded.run({"X": x}), {"Y": expected}, 1e-5)
    assert loaded.run(arrays).keys() == {"Y", "loss"}
    np.testing.assert_allclose(loaded.to_torch()(X=given["X"])["Y"].detach(), expected, atol=1e-5)
    loaded.to_onnx(tmp_path / "model.onnx")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["Y"], {"X": x})
    np.testing.assert_allclose(exported, expected, atol=1e-5)
