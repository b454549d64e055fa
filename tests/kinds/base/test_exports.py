"""A trained model one step at a time, and as a copy without its data."""

import subprocess

import numpy as np
import pytest
import safetensors.numpy

import elman
from elman import ElmanError
from elman._kinds.base.wording import held_out
from stepping import WARNINGS, Steps, check_in_c, check_in_javascript, require
from support import facts, lexicon, run_elman

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*(in the training data|Training saw all)"),
]

WORDS = lexicon(300)
RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.normal(50, 20, (30, 6, 2))
WAVE = np.sin(np.arange(200) / 3)
SMALL = {"hidden": 5, "epochs": 1}
DATA = {
    "words": (WORDS, {"fold": "1/5"}),
    "text": (WORDS, {"kind": "text"}),
    "mapping": (WORDS, {"targets": [word[::-1] for word in WORDS], "hidden": 16}),
    "vectors": (VECTORS, {"targets": 1000 + 30 * VECTORS[:, :, :1], "ensemble": 2, "valid": 0.2}),
    "series": (WAVE, {"kind": "series"}),
}


@pytest.fixture(scope="module")
def models():
    return {kind: elman.train(data, **(SMALL | options)) for kind, (data, options) in DATA.items()}


def steps_of(model, inputs, expected):
    return Steps([{"X": x} for x in inputs], [{"prediction": y} for y in expected], model.export)


def test_scaling_readout_ensemble_and_lesions_go_along(models, tmp_path):
    vectors, words = models["vectors"], models["words"].lesion(units=[1])
    one_hot = np.eye(len(words.symbols))[[0, words.symbols.index("p")]]
    tables = (words.predict(prefix).set_index("symbol") for prefix in ("", "p"))
    chances = [table["probability"][words.symbols].to_numpy() for table in tables]
    examples = {
        vectors: steps_of(vectors, VECTORS[0], vectors.predict(VECTORS[:1])[0]),
        words: steps_of(words, one_hot, chances),
    }
    for model, example in examples.items():
        example.check_stepper(model.stepper(observe="prediction"))
        model.to_onnx(tmp_path / "step.onnx", stateful=True)
        example.check_stateful_onnx(tmp_path / "step.onnx")
    check_in_javascript(list(examples.values()), tmp_path)
    check_in_c(list(examples.values()), tmp_path, ["gcc", "-std=c99"])


@pytest.mark.parametrize("kind", DATA)
def test_a_copy_holds_no_data_and_does_not_claim_to_know_it(models, kind, tmp_path):
    model, (data, options) = models[kind], DATA[kind]
    model.export(path := tmp_path / "copy.safetensors")
    arrays = safetensors.numpy.load_file(path)
    of_data = [name for name in arrays if name.startswith(("record", "words", "pairs", "counts"))]
    assert len(of_data) >= 5 and not any(arrays[name].any() for name in of_data)

    copy = elman.load(path)
    assert held_out(copy, copy.held_out_score()) == held_out(model, model.held_out_score())
    arguments = [data, *([options["targets"]] if "targets" in options else [])]
    if kind == "vectors":
        assert copy.evaluate(*arguments) == model.evaluate(*arguments)
        return
    with pytest.warns(UserWarning, match="cannot tell whether it was trained"):
        result = copy.evaluate(*arguments)
    assert result["in_training"] is None
    if kind != "series":
        assert result["bits_per_symbol"] == model.evaluate(*arguments)["bits_per_symbol"]


@pytest.mark.parametrize("kind", DATA)
def test_going_on_from_a_copy_says_that_held_out_data_may_be_known(models, kind, tmp_path):
    models[kind].export(path := tmp_path / "copy.safetensors")
    data, options = DATA[kind]
    targets = {"targets": options["targets"]} if "targets" in options else {}
    further = elman.train(data, start_from=path, epochs=1, valid=0.2, **targets)
    assert "may have learned these" in facts(further)["Held out"]


def test_a_copy_of_words_does_all_that_needs_no_lexicon(models, tmp_path):
    model = models["words"]
    model.export(path := tmp_path / "copy.safetensors")
    copy = elman.load(path)
    assert copy.sample(5, seed=0) == model.sample(5, seed=0)
    assert list(copy.predict("p").columns) == ["symbol", "probability"]
    assert "made up" in facts(copy.lesion(share=0.5))["Pictures"]
    assert elman.figures.successors(copy).images[0].get_array().shape == (10, 10)
    with pytest.raises(ElmanError, match="needs a lexicon, which an exported copy lacks"):
        copy.sample(new=True)


@pytest.mark.parametrize("suffix", [".h", ".mjs", ".html", ".onnx", ".safetensors"])
@pytest.mark.parametrize("options", [{"network": "kneser-ney"}, {"mix": 0.3, **SMALL}], ids=str)
def test_ngrams_are_refused(options, suffix, tmp_path):
    with pytest.raises(ElmanError, match=r"(?i)n-gram"):
        elman.train(WORDS, **options).export(tmp_path / f"m{suffix}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [("text", "m.html", "A page scores words"), ("mapping", "m.h", "come from a search")],
)
def test_a_form_that_does_not_suit_the_kind_is_refused(models, kind, name, message, tmp_path):
    with pytest.raises(ElmanError, match=message):
        models[kind].export(tmp_path / name)


def test_the_command_picks_a_member(models, tmp_path):
    models["vectors"].save(path := tmp_path / "m.safetensors")
    member = models["vectors"].members[1]
    run_elman("export", path, "--member", 1, "--stateful", "-o", tmp_path / "one.onnx", check=True)
    example = steps_of(member, VECTORS[0], member.predict(VECTORS[:1])[0])
    example.check_stateful_onnx(tmp_path / "one.onnx")
    for arguments, message in (
        (["--member", 2, "-o", tmp_path / "m.h"], "has 2 trained networks"),
        (["--stateful", "-o", tmp_path / "m.h"], "ends in .onnx"),
        (["-o", tmp_path / "m.c"], ".h for C"),
        (["-o", path], "m.safetensors"),
    ):
        result = run_elman("export", path, *arguments)
        assert result.returncode and message in result.stderr
    assert len(elman.load(path).trained.record.sequences) == len(VECTORS)


def test_a_header_has_its_sizes_and_its_symbols_as_text(tmp_path):
    require("gcc")
    model = elman.train(['*/ "a\\ ??/', "t͡ʃ1 %s"], **SMALL)
    model.export(tmp_path / "int.h")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "int.h"\n'
        "int main(void) { for (int n = 0; n < INT_X_SIZE; n++) puts(int_symbols[n]); }\n"
    )
    subprocess.run(["gcc", "-std=c99", *WARNINGS, "main.c", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]).decode().split() == model.symbols
