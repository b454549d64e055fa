"""The classic experiments' data, and a few seeds of each."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import elman
from elman._studies.classics.experiment import Results
from elman._studies.classics.replicate import Replication, experiment_named
from support import run_elman


def test_the_data_has_its_structure():
    data = elman.classics
    a, b, c = data.xor_stream(50).reshape(-1, 3).T
    assert (a ^ b == c).all() and 10 < a.sum() < 40
    assert re.fullmatch("(ba|dii|guuu){40}", data.letter_stream(40))
    assert data.alphabet_bits("am").tolist() == [[0, 0, 0, 0, 1], [0, 1, 1, 0, 1]]
    reber = "B(TS*X(XT*VP)*(S|XT*VV)|PT*V(V|P(XT*VP)*(S|XT*VV)))E"
    assert all(re.fullmatch(reber, string) for string in data.reber_strings(300))
    assert all(
        re.fullmatch(rf"B([TP]){reber}\1E", s) for s in data.reber_strings(50, embedded=True)
    )
    for nested in (False, True):
        corpus = data.sentences(3000, nested=nested)
        assert len({word for sentence in corpus for word in sentence}) == 29
        assert (["cookie", "move"] in corpus) == nested
    inputs, targets = data.delayed_stream(2, 4)
    assert np.isnan(targets[:, :4]).all() and (targets[:, 4:] == inputs[:, :-4, 1]).all()
    inputs, targets = data.delayed_cue(9, 3)
    assert (targets == inputs[:, 0, 1]).all() and not inputs[:, 1:, :2].any()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["xor", "letters", "lexical-classes", "reber"])
def test_one_seed_meets_the_thresholds(name, tmp_path):
    rows = list(experiment_named(name).run(range(1)))
    replication = Replication(name, Results(rows))
    assert replication.passed, str(replication)
    replication.save(tmp_path / "figure.pdf")


def test_a_failed_check_is_reported():
    rows = list(experiment_named("word-boundaries").run(range(1)))
    swapped = {"one-step": "untrained", "untrained": "one-step"}
    rows = [row | {"setting": swapped.get(row["setting"], row["setting"])} for row in rows]
    replication = Replication("word-boundaries", Results(rows))
    assert not replication.passed
    assert "FAIL  one-step" in str(replication) and "1 of 2 checks pass" in str(replication)


@pytest.mark.slow
def test_memory_grows_with_bptt_and_size(monkeypatch):
    monkeypatch.setattr("elman._studies.classics.memory_span._DELAYS", (10,))
    found = {
        row["setting"]: row["accuracy"] for row in experiment_named("memory-span").run(range(1))
    }
    assert found["stream, BPTT, 32"] > 0.95 > found["stream, BPTT, 8"]
    assert found["stream, one-step, 32"] < 0.65 and found["cue, LSTM, 8"] > 0.9


@pytest.mark.slow
def test_the_command(tmp_path):
    result = json.loads(
        run_elman("replicate", "word-boundaries", "--seeds", 2, "--json", cwd=tmp_path).stdout
    )
    assert result["passed"] and [row["seed"] for row in result["results"]] == [0] * 4 + [1] * 4
    assert ElementTree.parse(tmp_path / "word-boundaries.svg").getroot().tag.endswith("svg")
    assert "one of xor" in run_elman("replicate", "XOR2").stderr
