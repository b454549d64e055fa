"""`time` never counts padding, on any route."""

import numpy as np
import pytest

import elman

HEAD = "axis time: time; axis batch: batch; input X[time, batch]; param w = 0.5;"
ERROR = "(w * X[t, b] - 1) ^ 2"
LENGTHS = np.array([4, 1, 3, 4, 2, 1, 1])
X = np.random.default_rng(0).normal(size=(4, len(LENGTHS)))
FROZEN = {"learning_rate": 1e-30, "precision": "float64"}


def errors(x, lengths):
    return np.where(np.arange(len(x))[:, None] < lengths, (0.5 * x - 1) ** 2, 0)


def mean(x, lengths):
    return errors(x, lengths).sum() / lengths.sum()


def by_step(x, lengths):
    return errors(x, lengths).sum(axis=1)[: lengths.max()]


LOSSES = {
    f"let loss = sum[t, b]({ERROR}) / (time * batch);": mean,
    f"let steps = time * batch; let loss = sum[t, b]({ERROR} / steps);": mean,
    f"let loss = sum[t](sum[b]({ERROR}) / time) / batch;": mean,
    f"let loss = sqrt(sum[t, b]({ERROR}) / time / batch);": lambda *data: mean(*data) ** 0.5,
    f"let loss = sum[t](sum[b]({ERROR}) + 1);": lambda *data: (by_step(*data) + 1).sum(),
    f"let e[t] = sum[b]({ERROR}); let loss = e[time - 1];": lambda *data: by_step(*data)[-1],
    f"let loss = max[t](-sum[b]({ERROR}));": lambda *data: -by_step(*data).min(),
}
each_loss = pytest.mark.parametrize("loss", LOSSES)


def padded(x, steps):
    return np.concatenate([x, np.full((steps, x.shape[1]), 7.0)])


@each_loss
@pytest.mark.parametrize("backend", ["native", "reference"])
def test_a_run_and_its_gradient(loss, backend):
    network, options = elman.Network(HEAD + loss), {"lengths": LENGTHS, "backend": backend}
    slope = (LOSSES[loss](X * 1.000001, LENGTHS) - LOSSES[loss](X * 0.999999, LENGTHS)) / 1e-6
    for steps in (0, 6):
        arrays = {"X": padded(X, steps), "w": 0.5}
        assert network.run(arrays, "loss", **options)["loss"] == pytest.approx(
            LOSSES[loss](X, LENGTHS)
        )
        assert network.gradients(arrays, **options)["w"] == pytest.approx(slope, 1e-5)


@each_loss
def test_the_exports(loss, torch, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    network, x = elman.Network(HEAD + loss, {"w": 0.5}), padded(X, 6).astype(np.float32)
    network.to_onnx(path := tmp_path / "network.onnx")
    found = onnxruntime.InferenceSession(path).run(["loss"], {"X": x, "lengths": LENGTHS})
    for backend in ("torch", "native"):
        module = network.to_torch(backend=backend).float()
        found.append(module(torch.tensor(x), lengths=LENGTHS)["loss"].item())
    np.testing.assert_allclose(found, LOSSES[loss](X, LENGTHS), 1e-5)


@each_loss
def test_a_step_and_a_held_out_loss_in_shares(loss):
    threads = 1 if "sqrt" in loss or "max" in loss else 2
    trainer = elman.Trainer(elman.Network(HEAD + loss), threads=threads, **FROZEN)
    # Only one share has the longest sequence, and the held-out data runs in several parts.
    lengths = np.array([4, *[1, 2, 3] * 40])
    x = np.random.default_rng(1).normal(size=(30, len(lengths)))
    expected = pytest.approx(LOSSES[loss](x, lengths))
    assert trainer.step({"X": x}, lengths) == expected
    model = trainer.fit({"X": x}, 1, len(lengths), lengths, valid=({"X": x}, lengths))
    assert model.history[-1]["train_loss"] == expected
    assert model.history[-1]["valid_loss"] == expected
    assert model.evaluate({"X": x}, lengths=lengths)["loss"] == expected


@each_loss
def test_each_member_has_its_own_lengths(loss):
    lengths = np.minimum(LENGTHS, np.arange(16)[:, None] % 4 + 1)
    lengths[::3, 2] = 0
    trainer = elman.Trainer(elman.Network(HEAD + loss), members=16, threads=1, **FROZEN)
    expected = [LOSSES[loss](X, own) for own in lengths]
    np.testing.assert_allclose(trainer.step({"X": padded(X, 6)}, lengths), expected)


@pytest.mark.parametrize("loss", [*LOSSES][:2])
@pytest.mark.parametrize("options", [{"threads": 2}, {"members": 16, "threads": 1}])
def test_the_last_chunk_of_a_stream(loss, options):
    trainer = elman.Trainer(elman.Network(HEAD + loss), update_every=3, **FROZEN, **options)
    model = trainer.fit({"X": np.zeros((9, 3))}, 1, lengths=[7, 4, 2])
    assert model.members[0].history[0]["train_loss"] == pytest.approx(1)


def test_a_length_that_is_picked_by_position():
    network = elman.Network(HEAD + "let n[b in 0..batch] = time; let first = n[0];")
    assert network.run({"X": padded(X, 6)}, "first", lengths=LENGTHS)["first"] == 4


def test_a_step_is_not_measured_against_the_mean_length(torch):
    loss = f"let loss = sum[t, b](ramp[t] * {ERROR});"
    network = elman.Network(HEAD + "let ramp[t in 0..time] = t / time;" + loss, {"w": 0.5})
    for call in (
        lambda: network.run({"X": X}, lengths=LENGTHS),
        lambda: network.to_torch()(torch.tensor(X), lengths=LENGTHS),
        lambda: elman.Trainer(network).step({"X": X}, LENGTHS),
    ):
        with pytest.raises(elman.ElmanError, match=r"ramp\[t\].*`time`"):
            call()
    assert elman.Trainer(network, threads=2).step({"X": X}) > 0
    own = "let ramp[t in 0..time, b in 0..batch] = t / time;" + loss.replace("[t]", "[t, b]")
    found = elman.Network(HEAD + own).run({"X": X, "w": 0.5}, lengths=LENGTHS)["loss"]
    assert found == pytest.approx((errors(X, LENGTHS) * np.arange(4)[:, None] / LENGTHS).sum())


def test_an_example_does_not_take_the_mean_length_for_its_own():
    def mean(scale):
        use = f"let mean[b] = w * {scale} * sum[t](X[t, b]); let loss = sum[b](mean[b]);"
        return elman.Network(HEAD + f"let {scale} = 1 / time;" + use, {"w": 1.0})

    with pytest.raises(elman.ElmanError, match=r"scale.*`time`"):
        mean("scale").run({"X": X}, lengths=LENGTHS)
    found = mean("scale[b]").run({"X": X}, "mean", lengths=LENGTHS)["mean"]
    assert found == pytest.approx([X[:n, b].mean() for b, n in enumerate(LENGTHS)])
