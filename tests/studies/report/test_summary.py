"""What the report's summary says of a model that went on from another."""

import numpy as np
import pytest

import elman
from support import FORMATS, facts, lexicon

WORDS = lexicon(90)
WAVE = np.sin(np.arange(60) / 3)
DATA = {
    "text": (WORDS[:30], WORDS[30:], {}),
    "series": (WAVE, 2 * WAVE[:50], {}),
    "vectors": (np.ones((4, 3, 1)), np.zeros((4, 5, 1)), {"targets": list("abab")}),
    "mapping": (["ab", "ba"], ["aa", "bb"], {"targets": ["x", "y"]}),
}


def test_every_earlier_run_is_told(tmp_path):
    model = None
    for name, words, epochs in (("a", WORDS[:40], 3), ("b", WORDS[30:70], 1), ("c", WORDS[70:], 2)):
        (path := tmp_path / f"{name}.txt").write_text("\n".join(words))
        start = model.lesion(noise=0.1) if name == "c" else model
        elman.train(path, epochs=epochs, valid=0, start_from=start).save(tmp_path / name)
        model = elman.load(tmp_path / name)
    assert {"Started from", "In all"}.isdisjoint(facts(elman.load(tmp_path / "a")))
    found = facts(model)
    assert found["Data"] == "c.txt, for the latest run of training"
    assert found["Size"].endswith(f"{len(set(WORDS))} are distinct, in all the runs together")
    assert found["Started from"].endswith(
        "for 3 epochs on a.txt; then for 1 epoch on b.txt, and damaged"
    )
    assert found["In all"].startswith("3 runs of training, with 6 epochs")
    assert found["In all"].endswith("on a.txt, b.txt, c.txt")


@pytest.mark.parametrize(
    "kind", ["text", "series", "vectors", pytest.param("mapping", marks=pytest.mark.slow)]
)
def test_each_kind_keeps_the_size_of_its_earlier_data(kind):
    first, second, options = DATA[kind]
    options = {"kind": kind, "epochs": 1, "valid": 0, **options}
    earlier = elman.train(first, hidden=3, **options)
    found = facts(elman.train(second, start_from=earlier, **options))
    assert found["Started from"].endswith(f"data given in Python ({facts(earlier)['Size']})")
    assert found["Size"].endswith("in the latest run")


@pytest.mark.filterwarnings("ignore:The earlier model")
def test_an_old_file_can_be_gone_on_from():
    old = elman.load(FORMATS / "1" / "words.safetensors")
    found = facts(elman.train(["k iː k"], start_from=old, epochs=1, valid=0))
    assert found["Started from"].endswith("on data that is not recorded")
