"""`elman explain`, in the terminal."""

import json
import re

import numpy as np
import pytest

import elman
from support import run_elman


def test_the_usual_example():
    values = json.loads(run_elman("explain", "--json").stdout)
    outputs = [step["output"][0] for step in values["steps"]]
    assert outputs == pytest.approx(
        [0.7126382544659663, 0.7007465273037881, 0.7317799057138826], abs=1e-12
    )
    assert (values["parameters"], values["loss"]) == (
        29,
        pytest.approx(0.035971009489426845, abs=1e-12),
    )
    assert values["one_step"]["updated_weights"]["W_hh"][0][1] == pytest.approx(0.200275, abs=5e-7)
    assert not np.any(values["one_step"]["delta_hidden_by_step"][:2])
    assert values["full_bptt"]["max_abs_diff_from_central_differences"] < 1e-9


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_the_printed_arithmetic_gives_the_printed_results(activation):
    tour = elman.explain(
        [0.5, -1, 2], [0, 1, 0.2], hidden=3, activation=activation, initial_context=0.2, seed=1
    )
    text = str(tour).translate(str.maketrans({"×": "*", "−": "-", "½": "0.5", "²": "**2"}))
    label = r"(?:(?:h\d|net|one step|BPTT): +)?"
    sums = re.findall(rf"^ +{label}([(\d][-+*().\d e>]*?) += +(\S+)", text, re.MULTILINE)
    # At each step: nine sums for the hidden units, the output, and four deltas.
    assert len(sums) == 3 * (9 + 1 + 4) + len(["the loss", "one step", "BPTT"])
    for arithmetic, result in sums:
        assert eval(arithmetic) == pytest.approx(float(result), abs=1e-5)
    deltas = [eval(line) for line in re.findall(r"^ +h\d: +(\(.*\) \* .*?) += ", text, re.M)]
    expected = np.ravel(tour.values["full_bptt"]["delta_hidden_by_step"][::-1])
    assert deltas == pytest.approx(expected, abs=1e-5)


def test_weights_can_be_changed(tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(elman.explain(hidden=2).values))
    printed = run_elman(
        "explain", "--weights", "w.json", "--set", "W_hh[0, 1]=7", "--json", cwd=tmp_path
    )
    expected = elman.explain(hidden=2).values["initial_weights"]
    expected["W_hh"][0][1] = 7
    assert json.loads(printed.stdout)["initial_weights"] == expected
    for options in (
        {"weights": {"W_hh[9,9]": 1}},
        {"targets": [1, 0]},
        {"inputs": []},
        {"hidden": 33},
    ):
        with pytest.raises(elman.ElmanError):
            elman.explain(**options)


def test_one_number_for_a_whole_matrix_keeps_the_network():
    weights = elman.explain(weights={"W_hh": 0}).values["initial_weights"]
    assert weights == elman.explain().values["initial_weights"] | {"W_hh": [[0] * 4] * 4}


def test_terms_are_defined_before_they_are_used():
    text = " ".join(str(elman.explain(activation="tanh")).split())
    for definition, use in (
        ("tanh(x) = (exp(2x) − 1)", "→"),
        ("sigmoid(x) = 1 / (1 + exp(−x))", "net:"),
        ("each unit's delta: how fast", "the output's delta"),
        ("one-step rule counts only", "one step BPTT"),
    ):
        assert text.index(definition) < text.index(use)


def test_a_kink_is_not_passed_off_as_agreement():
    text = " ".join(str(elman.explain([0, 0], activation="relu", weights={"b_h": 0})).split())
    assert "relu has a kink" in text and "agrees with BPTT" not in text


def flowing(tour):
    return " ".join(str(tour).replace("−", "-").split())


def test_the_gradients_of_the_two_rules_are_compared():
    tour = elman.explain()
    cut, full = (tour.values[rule]["gradients"] for rule in ("one_step", "full_bptt"))
    expected = np.concatenate([np.subtract(full[name], cut[name]).ravel() for name in full])
    rows = flowing(tour).split("one step BPTT difference ")[1].split()[: 4 * 29]
    assert list(map(float, rows[3::4])) == pytest.approx(expected, rel=1e-3)
    assert "differ on 24 of the 29 gradients, in W_ih, W_hh, b_h." in flowing(tour)
    largest = 4 * np.abs(expected).argmax()
    assert f"largest for {rows[largest]}: {rows[largest + 3]}. It comes from" in flowing(tour)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"inputs": [1]}, "with only one step"), ({"weights": {"W_hh": 0}}, "what BPTT passes back")],
)
def test_rules_that_agree_are_not_said_to_differ(options, reason):
    text = flowing(elman.explain(**options))
    assert f"rules agree here: {reason}" in text and "rules differ" not in text


@pytest.mark.parametrize(
    ("targets", "listed", "beyond"),
    [(21, "is 21.", "21"), ([0, -2, 1], "are 0, -2, 1.", "-2"), ([0, 0.5, 1], "0, 0.5, 1.", None)],
)
def test_the_targets_are_listed_with_any_that_is_out_of_reach(targets, listed, beyond):
    opening = flowing(elman.explain([12, 15, 18], targets)).split("Step 1")[0]
    assert listed in opening
    warned = re.search(r"between 0 and 1, so it can never reach (\S+)\.", opening)
    assert (warned and warned[1]) == beyond


@pytest.mark.parametrize("hidden", [1, 2, 5])
def test_only_units_that_exist_are_named(hidden):
    text = flowing(elman.explain(hidden=hidden))
    numbers = re.findall(r"(?:\b[hc]|[\[,]|column )(\d+)", text)
    assert set(map(int, numbers)) == set(range(hidden)) and "and so on" not in text


@pytest.mark.parametrize("flag", ["--inputs", "--targets", "--initial-context"])
def test_an_empty_list_is_refused(flag):
    result = run_elman("explain", flag, "")
    assert result.returncode and not result.stdout and flag[2:8] in result.stderr
