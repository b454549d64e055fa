"""A `Trainer`'s model can do what any model can, with the inputs that it was trained with."""

import numpy as np
import onnxruntime
import pytest

import elman
from own_losses import PLAIN, SPIKING, batch_for
from support import WORDS, assert_same, facts, figure

HEAD = "axis time: time; axis batch: batch; input X[time, batch];"
LEAKY = elman.Network(f"""{HEAD} input leak = 0.1;  // input leak = 7;
    input gain[batch] = 0.5; param w = 1.0;
    let Y[t, b] = leak * gain[b] * w * X[t, b];
    let loss = sum[t, b]((Y[t, b] - X[t, b]) ^ 2) / batch;""")
X = np.ones((3, 4))


def test_it_keeps_the_inputs_that_had_one_value(tmp_path):
    model = elman.Trainer(LEAKY).fit({"X": X, "leak": 0.25, "gain": np.full(4, 4)}, epochs=2)
    assert model.history[-1]["train_loss"] == 0
    model.save(tmp_path / "model")
    model.to_onnx(tmp_path / "model.onnx")
    x = {"X": np.ones((2, 7), np.float32)}
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["Y"], x)[0]
    for each in (model, elman.load(tmp_path / "model"), model.network, model.lesion()):
        assert each.run(x, "Y")["Y"].tolist() == exported.tolist() == x["X"].tolist()
    assert model.run({"X": X, "leak": 0.5})["Y"][0, 0] == 2
    assert elman.Trainer(model.network).step(x) == 0


def test_an_input_that_had_several_values_must_be_given():
    trainer = elman.Trainer(LEAKY)
    trainer.step({"X": X, "leak": 0.5, "gain": np.arange(4)})
    trainer.step({"X": X})
    model = trainer.model()
    for each in (model, model.network):
        with pytest.raises(elman.ElmanError, match=r"No array was given for leak, gain\[batch\]"):
            each.run({"X": X}, "Y")
    assert model.run({"X": X, "leak": 0, "gain": np.ones(4)})["Y"].max() == 0


def test_each_member_keeps_its_own_input(tmp_path):
    trainer = elman.Trainer(LEAKY, members=3, learning_rate=1e-30)
    trainer.fit({"X": X, "leak": [2.0, 4.0, 6.0]}, epochs=1).save(tmp_path / "model")
    model = elman.load(tmp_path / "model")
    assert model.run({"X": X})["Y"][:, 0, 0].tolist() == [1, 2, 3]
    assert model.members[2].network.run({"X": X}, "Y")["Y"][0, 0] == 3


def test_it_keeps_a_size_that_no_weight_has():
    network = elman.Network(f"""{HEAD} axis copy = 2; param w = 1.0;
        let Y[t, b] = sum[k in 0..copy](w * X[t, b]); let loss = sum[t, b](Y[t, b]);""")
    assert elman.Trainer(network, size={"copy": 5}).model().run({"X": X})["Y"][0, 0] == 5


def test_fixed_points_use_an_input_that_is_given_for_each_sequence():
    network = elman.Network(f"""{HEAD} axis unit = 1; input ctx[batch] = 0.0; param w[unit] = 0.5;
        input importance[batch] = 1.0; let s[-1, b, h] = 0;
        let s[t in 0..time, b, h] = w[h] * s[t - 1, b, h] + X[t, b] + ctx[b];
        let loss = sum[t, b, h](importance[b] * s[t, b, h] ^ 2);""")
    model = elman.Trainer(network).model()
    data = {"X": np.zeros((40, 4)), "ctx": np.ones(4), "importance": np.arange(4)}
    assert model.fixed_points(data=data).states["s"].tolist() == [[pytest.approx(2)]]
    data["ctx"] = np.arange(4)
    with pytest.raises(elman.ElmanError, match=r"differ in `ctx`.*held="):
        model.fixed_points(data=data)
    assert model.fixed_points({"ctx": 3}, data).states["s"].tolist() == [[pytest.approx(6)]]


def trained(source, **options):
    arrays = batch_for(source, np.random.default_rng(0))
    return elman.Trainer(elman.Network(source), size={"unit": 4}, **options).fit(arrays, 1), arrays


@pytest.mark.parametrize("members", [None, 2])
def test_states_are_the_live_steps_of_a_run(members):
    model, arrays = trained(PLAIN, members=members)
    data, lengths = {"X": arrays["X"]}, [6, 0, 1, 3, 2]
    table = model.states(data, "h", lengths=lengths)
    h = model.members[-1].run(data, "h")["h"]
    table = table[-12:]
    assert table["sequence"].tolist() == np.repeat(range(5), lengths).tolist()
    np.testing.assert_allclose(table.filter(like="unit"), h[table["step"], table["sequence"]], 1e-5)


SCALED = PLAIN.replace("V[o, j] * h[t, b, j]", "tanh(V[o, j] + h[t, b, j])")


@pytest.mark.parametrize("source", [PLAIN, SCALED, SPIKING], ids=["columns", "gates", "blocks"])
def test_nothing_depends_on_a_unit_that_is_cut_off(source, tmp_path):
    model, arrays = trained(source)
    model.lesion(units=[1]).save(tmp_path / "damaged")
    damaged = elman.load(tmp_path / "damaged")
    changed = damaged.weights["W"] + 3 * (np.arange(4) == 1)[:, None]
    for each, is_same in ((damaged, True), (damaged.network, True), (model, False)):
        given = {name: values.astype(np.float32) for name, values in arrays.items()}
        before, after = (each.run(given | w, "loss") for w in ({}, {"W": changed.astype("f4")}))
        assert (before == after) == is_same


def test_a_model_from_train_runs_on_arrays_as_it_scores(model):
    numbers = [model.symbols.index(symbol) for symbol in ["#", *WORDS[0].split(), "#"]]
    found = model.run(
        {"X": np.eye(len(model.symbols))[numbers[:-1], None]}, ["prediction", "drive"]
    )
    log_prob = np.log(found["prediction"][range(5), 0, numbers[1:]]).sum()
    assert log_prob == pytest.approx(model.score(WORDS[0])["log_prob"][0], rel=1e-5)
    expected = model.states(WORDS[0], "drive").filter(like="unit").to_numpy()
    assert_same({"drive": found["drive"][:, 0]}, {"drive": expected}, 1e-5)


SUMMED = elman.Network(f"{HEAD} param w = 1.0; let loss = sum[t, b]((w * X[t, b]) ^ 2);")
ROOT = elman.Network(f"{HEAD} param w = 1.0; let loss = sqrt(sum[t, b]((w * X[t, b]) ^ 2));")


@pytest.mark.parametrize(("network", "expected"), [(SUMMED, 6400), (ROOT, 80)])
@pytest.mark.parametrize("members", [None, 16])
def test_the_validation_loss_is_that_of_one_batch_of_everything(network, expected, members):
    data = {"X": np.ones((100, 64))}
    for size in (4, 48, 64):
        trainer = elman.Trainer(network, members=members, learning_rate=1e-12)
        assert trainer.fit(data, 1, size, valid=data).history[0]["valid_loss"] == pytest.approx(
            expected
        )


def test_only_sequences_that_no_fit_has_learned_are_held_out():
    data = np.random.default_rng(0).normal(size=(3, 40))
    trainer = elman.Trainer(SUMMED)
    trainer.fit({"X": data[:, :30]}, 1)
    model = trainer.fit({"X": data}, 1, valid=0.2)
    assert len(model.held_out) == 8 and min(model.held_out) >= 30
    loss = model.evaluate({"X": data[:, model.held_out]})["loss"]
    assert figure(facts(model)["Held out"]) == pytest.approx(loss, rel=1e-3)
    assert trainer.fit({"X": data}, 1, valid=0.2).held_out == model.held_out
    model = trainer.fit({"X": data}, 1, valid={"X": data[:, :5]})
    assert facts(model)["Held out"].startswith("No figure")
    with pytest.warns(UserWarning, match="holds none of them out"):
        assert trainer.fit({"X": data}, 1, valid=0.2).history[-1]["valid_loss"] is None


def test_a_large_population_is_saved_with_all_its_history(tmp_path):
    model = elman.Trainer(SUMMED, members=200).fit({"X": np.ones((2, 2))}, epochs=100)
    model.save(tmp_path / "model")
    header_bytes = int.from_bytes((tmp_path / "model").read_bytes()[:8], "little")
    assert header_bytes < 200 * 200  # so 100,000 members fit in the 100 MB that a header may have
    assert elman.load(tmp_path / "model").history == model.history


def test_a_trainer_that_goes_on_from_a_models_network_knows_what_it_has_learned(tmp_path):
    data = np.random.default_rng(0).normal(size=(3, 40))
    elman.Trainer(LEAKY).fit({"X": data[:, :30]}, 1).save(tmp_path / "model")
    trainer = elman.Trainer(elman.load(tmp_path / "model").network)
    model = trainer.fit({"X": data, "gain": np.full(40, 0.5)}, 1, valid=0.2)
    assert len(model.held_out) == 8 and min(model.held_out) >= 30
    assert facts(model)["Held out"].endswith("on 8 sequences")


def test_an_input_over_time_keeps_its_one_value_or_else_its_default():
    network = elman.Network(f"""{HEAD} input gain[time] = 0.5; input G[time, batch] = 0.5;
        param w = 1.0; let Y[t, b] = gain[t] * G[t, b] * w * X[t, b];
        let loss = sum[t, b]((Y[t, b] - X[t, b]) ^ 2);""")
    for given, expected in ((3 * X, 6), (X.cumsum(axis=0), 1)):
        trainer = elman.Trainer(network, learning_rate=1e-30)
        trainer.step({"X": X, "gain": np.full(3, 2), "G": given})
        assert trainer.model().run({"X": X})["Y"][0, 0] == expected
