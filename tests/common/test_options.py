"""Options are declared once, and the flags, the refusals, the types and the keys follow."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

import elman
from elman._cli.commands import _elman
from elman._common.options import code_options, declared
from elman._kinds.registry import KINDS, OPTIONS
from elman._kinds.run import Run
from elman._training.options import Settings
from support import HEADER, WORDS, assert_same, run_elman


def test_every_option_is_a_keyword_and_all_that_can_be_are_flags():
    assert list(inspect.signature(elman.train).parameters) == ["data", *OPTIONS]
    for command, left_out in (("train", set()), ("sweep", {"snapshots"})):
        flags = {parameter.name for parameter in _elman.commands[command].params} | left_out
        assert flags >= {name for name, option in OPTIONS.items() if option.value.parse}


def test_the_help_is_grouped_and_loads_no_numpy():
    script = "import sys, elman._cli.commands; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    text = run_elman("train", "--help").stdout
    topics = [line for line in text.splitlines() if line.endswith(":") and line[0] != " "]
    assert {"The network:", "Learning:", "Words:", "Series:", "Reading files:"} <= set(topics)
    assert text.index("Learning:") < text.index("--dropout") < text.index("Words:")


def test_every_command_can_be_quiet(model_path, tmp_path):
    assert all("-q" in command.params[-1].opts for command in _elman.commands.values())
    (words := tmp_path / "words.txt").write_text("b o\n")
    loud, quiet = (run_elman("score", model_path, words, *flag) for flag in ([], ["-q"]))
    assert loud.stderr.startswith("Read 1 word")
    assert (quiet.stdout, quiet.stderr) == (loud.stdout, "")


def test_an_option_of_another_kind_is_refused_with_the_kinds_that_have_it():
    refused = 0
    for kind, own in KINDS.items():
        for name in OPTIONS.keys() - {"kind", *declared(own.options)}:
            with pytest.raises(elman.ElmanError, match=f"`{name}=` works only with `kind="):
                elman.train(WORDS, kind=kind, **{name: 7})
            refused += 1
    assert refused > 60


@pytest.mark.parametrize(
    ("line", "call", "flags", "keywords"),
    [
        (
            "eval {model} {words} --by x",
            lambda m: m.evaluate("b o", by="x"),
            "--by needs --ratings",
            "`by=` needs `ratings=`",
        ),
        (
            "train {words} -o {out} --batch-size 0",
            lambda _: elman.train(WORDS, batch_size=0),
            "--batch-size must",
            "`batch_size=` must",
        ),
        (
            "train {words} -o {out} --window 4",
            lambda _: elman.train(WORDS, window=4),
            "only with --kind series",
            'only with `kind="series"`',
        ),
    ],
)
def test_a_message_spells_an_option_as_its_caller_did(
    line, call, flags, keywords, model, model_path, tmp_path
):
    (words := tmp_path / "words.txt").write_text("\n".join(WORDS))
    arguments = [
        part.format(model=model_path, words=words, out=tmp_path / "o") for part in line.split()
    ]
    assert flags in run_elman(*arguments).stderr
    with pytest.raises(elman.ElmanError, match=keywords):
        call(model)


def test_only_what_shapes_code_is_in_its_key():
    def key(**options):
        return code_options(Settings, Run(WORDS, options)._settings)

    assert key() == key(learning_rate=0.5, clip=3, epochs=2, schedule="cosine")
    others = [key(clip=0), key(optimizer="sgd"), key(bptt=2), key(freeze="R"), key(weight_decay=0)]
    assert len({tuple(each.values()) for each in (key(), *others)}) == 6


def test_no_epochs_give_the_weights_that_training_starts_from(tmp_path):
    untrained = elman.train(WORDS, hidden=4, epochs=0, seed=3)
    barely = elman.train(WORDS, hidden=4, epochs=1, learning_rate=1e-30, seed=3)
    assert_same(untrained.weights, barely.weights, 1e-20)
    untrained.save(tmp_path / "model")
    elman.report(tmp_path / "model", tmp_path / "page.html")
    assert (untrained.history, untrained.settings["best_epoch"]) == ([], 0)


@pytest.mark.parametrize("options", [{"layers": 2}, {"kind": "text", "optimizer": "sgd"}])
def test_any_legal_name_trains(options):
    def trained(names):
        matrix, vector, state, before = names
        source = f"""{HEADER} param {matrix}[unit, feature]; param {vector}[out unit, in unit];
            let {state}[-1, b, h] = 0;
            let {before}[t, b, h] = sum[k]({vector}[h, k] * {state}[t - 1, b, k]);
            let {state}[t in 0..time, b, h] =
                tanh(sum[i]({matrix}[h, i] * X[t, b, i]) + {before}[t, b, h]);
            let Y[t, b, h] = {state}[t, b, h];"""
        small = {"hidden": 3, "epochs": 2, "dropout": 0.1, "recurrent_dropout": 0.1}
        return elman.train(WORDS, network=elman.Network(source), **small, **options)

    expected = trained(["W", "R", "s", "u"]).score(WORDS)["log_prob"]
    for names in (["task", "update", "layer2", "before"], ["readout", "sampler", "task", "next"]):
        np.testing.assert_array_equal(trained(names).score(WORDS)["log_prob"], expected)
