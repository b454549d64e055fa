"""No output replaces an input or a file of another sort, and a failed write is one line."""

import shutil
import sys
from itertools import product
from pathlib import Path

import pytest
from click.testing import CliRunner

import elman
from elman._cli.commands import _elman
from elman._common import plots
from elman._common.errors import log
from elman._tables.writing import save_table
from support import WORDS, run_elman

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, model_path):
    monkeypatch.chdir(tmp_path)
    shutil.copy(model_path, "m")
    Path("words.txt").write_text("\n".join(WORDS))
    Path("t.csv").write_text("word\n" + "\n".join(WORDS))
    Path("d.csv").write_text("spelling,phones\n" + "".join(f"{w[::2]},{w}\n" for w in WORDS))
    Path("spelled.txt").write_text("\n".join(word[::2] for word in WORDS))
    level = log.level
    yield
    log.setLevel(level)


def invoke(arguments):
    return CliRunner().invoke(_elman, arguments.split(), catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(action, message):
    before = contents()
    with pytest.raises(elman.ElmanError, match=message):
        action()
    assert contents() == before


@pytest.mark.parametrize("alias", [None, Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("score m t.csv -o", "t.csv"),
        ("score m spelled.txt --dictionary d.csv -o", "d.csv"),
        ("eval m spelled.txt --dictionary d.csv -o", "d.csv"),
        ("states m spelled.txt --dictionary d.csv -o", "d.csv"),
        ("eval m words.txt --negatives t.csv -o", "t.csv"),
        ("sample m --exclude t.csv -o", "t.csv"),
        ("sample m --like t.csv -o", "t.csv"),
        ("train t.csv -o new --held-out", "t.csv"),
        ("train words.txt --valid t.csv -o new --held-out", "t.csv"),
        ("train words.txt --features t.csv -o new --held-out", "t.csv"),
        ("train words.txt --start-from m -o", "m"),
        ("lesion m --share 0.5 -o", "m"),
    ],
)
def test_an_input_is_never_replaced(arguments, name, alias):
    if alias:
        alias(Path(f"link-{name}"), name)
    output = f"link-{name}" if alias else name
    assert_refused(lambda: invoke(f"{arguments} {output}"), f"overwrite {name}, which is an input")


def test_nor_is_the_file_behind_standard_input():
    before = contents()
    with Path("t.csv").open() as file:
        result = run_elman("score", "m", "-", "-o", "t.csv", stdin=file)
    assert "would overwrite t.csv" in result.stderr and contents() == before


def test_nor_an_input_that_lies_in_a_folder_of_outputs():
    Path("study").mkdir()
    model = shutil.copy("m", "study/epoch001.safetensors")
    assert_refused(lambda: elman.train(WORDS, start_from=model, snapshots="study"), "an input")
    table = shutil.copy("t.csv", "study/results.csv")
    assert_refused(lambda: elman.sweep(WORDS, "study", test=table), "an input")
    shutil.copy("t.csv", "study/epoch009.safetensors")
    assert_refused(lambda: elman.train(WORDS, snapshots="study"), "not a model")


def test_two_outputs_cannot_share_a_name():
    assert_refused(lambda: invoke("train words.txt -o a.csv --held-out a.csv"), "overwrite a.csv")


def test_a_name_that_is_not_read_as_a_file_may_be_an_output():
    Path("kneser-ney").write_bytes(Path("m").read_bytes())
    invoke("train words.txt --network kneser-ney -o kneser-ney")
    assert elman.load("kneser-ney").network is None


def test_only_a_checkpoint_is_deleted_as_one():
    shutil.copy("words.txt", "new.checkpoint")
    invoke("train words.txt --hidden 4 --epochs 0 -o new")
    assert Path("new.checkpoint").read_bytes() == Path("words.txt").read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        "train absent -o words.txt",
        "train absent -o new --held-out words.txt",
        "score absent absent -o words.txt",
        "eval absent absent --negatives edit --plot words.txt",
        "export absent -o m.onnx",
        "check absent --graph words.txt",
        "replicate absent -o words.txt",
    ],
)
def test_the_output_is_checked_before_any_work(arguments):
    shutil.copy("m", "m.onnx")
    assert_refused(lambda: invoke(arguments), "would overwrite")


@pytest.mark.slow
def test_each_writer_replaces_its_own_sort_and_no_other(model):
    pytest.importorskip("onnx")
    figure = plots.new_axes(1, 1).figure
    writers = {
        "safetensors": model.save,
        "onnx": model.to_onnx,
        "html": elman.explain().save,
        "dot": model.network.draw,
        **dict.fromkeys(["csv", "xlsx"], lambda path: save_table(path, [{"word": WORDS}])),
        **dict.fromkeys(["svg", "png", "pdf"], lambda path: plots.save(figure, path)),
    }
    samples = {}
    for suffix, write in writers.items():
        (path := Path(f"out.{suffix}")).touch()
        write(path)
        write(path)
        samples[suffix] = path.read_bytes()
    model.network.draw("out.svg")
    model.network.draw("out.svg")
    for ours, theirs in product(writers, samples):
        if ours != theirs and (ours, theirs) != ("csv", "dot"):  # any plain text may be a table
            (path := Path(f"out.{ours}")).write_bytes(samples[theirs])
            assert_refused(lambda: writers[ours](path), f"overwrite {path}, which is not")  # noqa: B023


def test_a_model_spares_the_weights_of_another_library(model):
    from safetensors.numpy import load_file, save_file

    save_file(load_file("m"), "theirs.safetensors", {"format": "pt"})
    assert_refused(lambda: model.save("theirs.safetensors"), "not a model")


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
@pytest.mark.parametrize(("name", "copies"), [("s.csv", 500), ("s.xlsx", 500), ("s.xlsx", 4)])
def test_a_failed_write_is_one_line_that_names_the_file(name, copies):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    Path("long.txt").write_text("\n".join(WORDS * copies))
    before = contents()
    result = run_elman("score", "m", "long.txt", "-o", name, "-q", preexec_fn=limit)
    assert (result.returncode, result.stderr) == (
        1,
        f"error: Cannot write {name}: File too large.\n",
    )
    assert contents() == before
