"""The command, in real processes."""

import json
import signal
import subprocess
import sys

import pytest

import elman
from support import WORDS, command, lexicon, run_elman


@pytest.fixture
def words(tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("\n".join(WORDS), encoding="utf-8")
    return path


def table(result):
    assert result.returncode == 0, result.stderr
    return [line.split("\t") for line in result.stdout.splitlines()]


def test_train_equals_its_python_twin(words, tmp_path, model_path):
    result = run_elman(
        "train", words, "-o", tmp_path / "m", "--size", "unit=12", "--epochs", 40, "--dropout", 0
    )
    assert (result.returncode, result.stdout) == (0, "")
    assert "Read 8 words" in result.stderr
    assert "epoch 40/40" in result.stderr
    assert (tmp_path / "m").read_bytes() == model_path.read_bytes()


@pytest.mark.slow
def test_the_seed_holds_across_processes(tmp_path):
    (data := tmp_path / "words.txt").write_text("\n".join(lexicon(150)))
    for name in "12":
        result = run_elman(
            "train",
            data,
            "-o",
            tmp_path / name,
            "--hidden",
            8,
            "--epochs",
            2,
            "--json",
            "-q",
            env={"PYTHONHASHSEED": name},
        )
        assert (len(json.loads(result.stdout)["history"]), result.stderr) == (2, "")
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_score_gives_a_row_for_each_word_in_utf8(model, model_path):
    result = run_elman(
        "score", model_path, "-", input="b o\nʒ o\nl a\n", env={"PYTHONIOENCODING": "ascii"}
    )
    header, first, second, third = table(result)
    assert (header, second) == (["word", "log_prob", "bits_per_symbol"], ["ʒ o", "", ""])
    assert [float(first[1]), float(third[1])] == model.score(["b o", "l a"])["log_prob"].tolist()
    assert "line 2: unknown symbol `ʒ` (U+0292" in result.stderr
    result = run_elman("score", model_path, "-", "--json", "--per-symbol", input="ʒ")
    assert json.loads(result.stdout)["scores"][0] == {
        "word": "ʒ",
        "position": 1,
        "symbol": "ʒ",
        "surprisal": None,
    }


@pytest.mark.slow
def test_eval_predict_and_sample_equal_their_python_twins(model, model_path, words):
    assert json.loads(run_elman("eval", model_path, words, "--json").stdout) == model.evaluate(
        WORDS
    )
    _, *rows = table(run_elman("predict", model_path, "b", "o"))
    assert [[symbol, *map(float, rest)] for symbol, *rest in rows] == model.predict(
        "b o"
    ).to_numpy().tolist()
    drawn = run_elman("sample", model_path, "-n", 7, "--seed", 3, "--prefix", "b", "--new").stdout
    assert drawn.splitlines() == model.sample(7, seed=3, prefix="b", new=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.txt -o old", "Cannot read absent.txt"),
        ("train empty.txt -o old", "No words"),
        ("train words.txt -o old --momentum 0.9", "--momentum works only with --optimizer sgd"),
        ("train words.txt -o old --size 12", "AXIS=N"),
        ("train words.txt -o old --epochs many", "--epochs"),
        ("train words.txt -o old --network words.txt", "error[syntax] at line 1"),
        ("train words.txt -o words.txt", "would overwrite words.txt"),
        ("train words.txt -o absent/model", "Cannot write"),
        ("train words.txt -o .", "folder"),
        ("score words.txt words.txt", "not an elman model"),
    ],
)
def test_a_mistake_gets_a_message_and_harms_nothing(words, model, tmp_path, arguments, message):
    model.save(tmp_path / "old")
    (tmp_path / "empty.txt").touch()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run_elman(*arguments.split(), cwd=tmp_path)
    assert result.returncode != 0
    assert message in result.stderr
    assert "epoch 1" not in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.slow
def test_divergence_keeps_finite_weights_beside_an_old_model(words, model, tmp_path):
    model.save(old := tmp_path / "m.safetensors")
    old.chmod(0o600)
    result = run_elman("train", words, "-o", old, "--hidden", 12, "--learning-rate", 1e30)
    assert result.returncode == 1
    assert "diverged in epoch 1" in result.stderr
    assert old.read_bytes() == model.as_bytes()
    assert (tmp_path / "m.unfinished.safetensors").stat().st_mode == old.stat().st_mode
    assert elman.load(tmp_path / "m.unfinished.safetensors").evaluate(WORDS)["bits_per_symbol"] < 5


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_keeps_the_best_model(tmp_path):
    (data := tmp_path / "words.txt").write_text("\n".join(lexicon(300)))
    options = ["--hidden", 8, "--epochs", 10**6, "--schedule", "constant"]
    with subprocess.Popen(
        command("train", data, "-o", tmp_path / "m", *options),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    ) as process:
        next(line for line in process.stderr if line.startswith("epoch 1/"))
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in process.stderr.read()
    assert process.returncode == 130
    model = elman.load(tmp_path / "m")
    assert model.evaluate(data)["bits_per_symbol"] < 3.3 < model.history[0]["train_loss"] + 0.5


def test_a_closed_pipe_is_not_a_crash(model_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command("sample", model_path, "-n", 20_000, "--seed", 0), **pipes
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_help_imports_nothing_heavy():
    result = run_elman("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "sample" in result.stdout
    assert "click" in result.stderr
    assert not any(name in result.stderr for name in ("numpy", "llvmlite", "pandas"))


@pytest.mark.parametrize("argument", ["R_*", "R_?", "~"])
def test_an_argument_is_never_expanded(argument, tmp_path):
    (tmp_path / "R_1").touch()
    script = """if True:
        import os, types, click.core
        click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
        from elman._cli import main
        main()
    """
    arguments = [sys.executable, "-c", script, "networks", argument]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert f"no bundled network `{argument}`" in result.stderr
