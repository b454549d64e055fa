"""Minimal pairs in a sweep."""

import pandas as pd
import pytest

import elman
from elman._cli.output import print_for_reading
from elman._studies.sweep.summary import summarise, table_of
from support import lexicon

PAIRS = pd.DataFrame(
    [("p i t e", "p i t o", "near"), ("k u m n o", "k u m n e", "far"), ("p x", "p i", "far")],
    columns=["good", "bad", "distance"],
)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_each_trial_has_the_accuracy_of_its_model(tmp_path):
    results = elman.sweep(
        pd.DataFrame({"form": lexicon(100), "gloss": "a thing"}),
        tmp_path,
        column="form",
        network="kneser-ney",
        order=2,
        tier=["none", "i e u o"],
        test=PAIRS,
        pairs=["good", "bad"],
        by="distance",
        jobs=1,
    )
    for row in results.to_dict("records"):
        result = elman.load(tmp_path / row["model"]).evaluate(
            PAIRS, pairs="good,bad", by="distance"
        )
        assert row["accuracy"] == result["accuracy"]
        assert row["accuracy_far"] == result["groups"]["far"]["accuracy"]
        assert (row["test_pairs"], row["test_unscorable"]) == (2, 1)
    assert results["accuracy"][1] == 1 == results.attrs["summary"][1]["accuracy_near"]


def test_pairs_need_their_file(tmp_path):
    with pytest.raises(elman.ElmanError, match="names columns of `test=`"):
        elman.sweep(lexicon(10), tmp_path, pairs="good,bad")


def test_the_interval_of_an_accuracy_ends_at_one_and_is_printed_for_reading(capsys):
    rows = [
        {"seed": n, "bits": None, "accuracy": v, "status": "ok"} for n, v in enumerate([1, 0.9])
    ]
    print_for_reading(summarise(table_of(rows)).to_dict("records"))
    printed = capsys.readouterr().out
    assert "0.950 (0.315 to 1.00)" in printed and "bits" not in printed
