"""Sweeps, in real processes: here, and on a Dask cluster on loopback."""

import errno
import json
import multiprocessing
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.stats

import elman
from elman._common.files import PARTIAL_FILES
from elman._studies.sweep.folder import Folder
from elman._studies.sweep.plan import Plan
from support import command, lexicon, run_elman, wait_for

WORDS, TEST = lexicon(260)[:200], lexicon(260)[200:]
STUDY = {"hidden": [4, 12], "epochs": 60, "seeds": 6}
LINE = [
    "sweep",
    "words.txt",
    "-o",
    "out",
    "--hidden",
    4,
    "--hidden",
    12,
    "--epochs",
    60,
    "--seeds",
    6,
    "-q",
]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture(autouse=True)
def _in_a_folder_with_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("\n".join(WORDS))


def results_in(folder):
    return pd.read_csv(f"{folder}/results.csv").drop(columns="seconds")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    (folder / "words.txt").write_text("\n".join(WORDS))
    elman.sweep(folder / "words.txt", folder / "out", **STUDY)
    return folder / "out"


def finished(tmp_path):
    return len(list(tmp_path.glob("out/trials/*.json")))


def test_a_trial_is_what_train_gives(expected, tmp_path):
    table = results_in(expected)
    assert list(table)[:3] == ["hidden", "seed", "bits_per_symbol"] and len(table) == 12
    run_elman(
        "train", "words.txt", "-o", "m", "--hidden", 12, "--epochs", 60, "--seed", 3, "--threads", 1
    )
    assert (expected / table["model"][9]).read_bytes() == (tmp_path / "m").read_bytes()
    assert table["bits_per_symbol"][9] == pytest.approx(
        min(e["valid_loss"] for e in elman.load("m").history)
    )
    summary, values = pd.read_csv(expected / "summary.csv"), table["bits_per_symbol"][6:]
    interval = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert summary.loc[
        1, ["bits_per_symbol_low", "bits_per_symbol_high"]
    ].tolist() == pytest.approx(interval)
    assert (expected / "plot.svg").exists()


@pytest.mark.slow
def test_folds_tests_ratings_and_a_failure(tmp_path):
    rated = pd.DataFrame({"word": TEST, "rating": [-len(word) for word in TEST]})
    rated.to_csv("rated.csv")
    rates = {"optimizer": "sgd", "clip": 0, "learning_rate": [0.1, 1e30], "hidden": 4, "epochs": 5}
    table = elman.sweep(WORDS, "out", folds=2, test="rated.csv", ratings="rating", **rates)
    assert table["status"].tolist() == ["ok", "ok", "failed", "failed"]
    assert "diverged" in table["message"][2]
    first, second = (elman.load(tmp_path / "out" / name) for name in table["model"][:2])
    assert len(first.learned_words | second.learned_words) == 200
    left_out = list(map(second.inventory.spell, second.training_words))
    result = first.evaluate(left_out)
    assert (result["in_training"], result["bits_per_symbol"]) == (
        0,
        pytest.approx(table["bits_per_symbol"][0]),
    )
    assert table["spearman"][0] == first.evaluate(rated, ratings="rating")["spearman"]


def test_the_seeds_of_a_fold_count_as_one_value():
    table = elman.sweep(WORDS, "out", folds=3, seeds=2, hidden=4, epochs=1, jobs=1)
    by_fold = table["bits_per_symbol"].to_numpy().reshape(3, 2).mean(axis=1)
    (summary,) = table.attrs["summary"]
    found = [summary[f"bits_per_symbol{end}"] for end in ("_low", "_high", "_sd")]
    interval = scipy.stats.ttest_1samp(by_fold, 0).confidence_interval()
    assert summary["trials"] == 6 and found == pytest.approx([*interval, by_fold.std(ddof=1)])


@pytest.mark.filterwarnings("ignore:.*(in the training data|cannot be scored)")
def test_the_test_figure_is_on_new_words():
    table = elman.sweep(WORDS, "out", test=(*WORDS[:25], *TEST, "z"), **COUNTING)
    expected = elman.load(f"out/{table['model'][0]}").evaluate(TEST)["bits_per_symbol"]
    for name in ("results", "summary"):
        row = pd.read_csv(f"out/{name}.csv").iloc[0]
        assert row["test_bits_per_symbol"] == pytest.approx(expected)
        assert row[["test_words", "test_in_training", "test_unscorable"]].tolist() == [60, 25, 1]


@pytest.mark.filterwarnings("ignore:.*in the training data")
def test_a_row_without_counts_is_not_mixed_with_those_that_have_them():
    words = [*WORDS[:25], *TEST] * 2
    pd.DataFrame({"word": words, "rating": np.arange(len(words)) % 7}).to_csv("t.csv", index=False)
    options = {"test": "t.csv", "ratings": "rating", **COUNTING}
    first = elman.sweep("words.txt", "out", **options)
    (stored,) = Path("out/trials").glob("*.json")
    row = {n: v for n, v in json.loads(stored.read_text()).items() if not n.startswith(("t", "r"))}
    stored.write_text(json.dumps(row | {"test_bits_per_symbol": 0.0, "spearman": 1.0}))
    again = elman.sweep("words.txt", "out", **options)
    pd.testing.assert_frame_equal(again, first, check_like=True)


def test_a_sweep_can_grow_but_not_change(tmp_path):
    options = {"network": "kneser-ney", "order": [2], "jobs": 1}
    first = elman.sweep("words.txt", "out", **options)
    grown = elman.sweep("words.txt", "out", **options | {"order": [2, 3]})
    assert grown["seconds"][0] == first["seconds"][0] and grown["order"].tolist() == [2, 3]
    for change, message in (
        ({}, "order had the value 3"),
        ({"order": [2, 3], "valid": 0.2}, "made without valid"),
    ):
        with pytest.raises(elman.ElmanError, match=message):
            elman.sweep("words.txt", "out", **options | change)
    (tmp_path / "words.txt").write_text("\n".join(WORDS[1:]))
    with pytest.raises(elman.ElmanError, match=r"words\.txt has changed"):
        elman.sweep("words.txt", "out", **options | {"order": [2, 3]})


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("out", {"hidden": [4, 0]}, "`hidden=` must be"),
        ("out", {"hiden": 4}, "Did you mean `hidden`"),
        ("out", {"test": "words.txt", "ratings": "score"}, "no column `score`"),
        ("words.txt/out", {}, "Cannot write"),
        (".", {}, "other files"),
    ],
)
def test_mistakes_are_found_before_any_training(folder, options, message, tmp_path):
    with pytest.raises(elman.ElmanError, match=message):
        elman.sweep("words.txt", folder, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["words.txt"]


COUNTING = {"network": "kneser-ney", "jobs": 1}


def test_files_are_taken_whatever_their_extension(tmp_path):
    lexicons = {"dutch.lex": WORDS, "german": TEST}
    for name, words in lexicons.items():
        (tmp_path / name).write_text("\n".join(words))
    table = elman.sweep(list(lexicons), "out", valid=0, **COUNTING)
    assert table["data"].tolist() == list(lexicons)
    assert [len(elman.load(f"out/{name}").learned_words) for name in table["model"]] == [200, 60]


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series])
def test_a_list_of_files_may_have_english(form):
    assert list(Plan(form(["english", "words.txt"]), {}).record["data"].values()) == [
        "english",
        "words.txt",
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["dutch", "germn"],
        ["english", "germn"],
        ["germn.lex", "frnch.lex"],
        ["dutch.lex", "germn", *WORDS],
        ["germn.txt", *WORDS],
    ],
)
def test_a_list_that_may_be_files_or_words_is_refused(names, tmp_path):
    (tmp_path / "dutch").touch()
    (tmp_path / "dutch.lex").touch()
    with pytest.raises(elman.ElmanError, match=r"no file `germn.*in a dict"):
        elman.sweep(names, "out")
    assert Plan({"name": names}, {}).values["data"] == [names]


@pytest.mark.filterwarnings("error")
def test_a_few_words_may_name_files(tmp_path):
    words = ["english", "data", "pa.ta", "ki.mu", "/sa/", "out", "test", "notes", "a" * 300]
    assert Plan(words, {}).values["data"] == [words]
    (tmp_path / "notes").touch()
    with pytest.warns(UserWarning, match="`notes` is also a file"):
        assert Plan(words, {}).values["data"] == [words]


def test_folds_are_given_in_one_way():
    with pytest.raises(elman.ElmanError, match="`fold=` for some, but not both"):
        elman.sweep("words.txt", "both", fold="1/3", folds=2)


@pytest.mark.slow
def test_an_option_for_reading_must_suit_the_data_or_the_test():
    pd.DataFrame({"note": ["x y"], "form": ["p i p i p i p i p i"]}).to_csv("test.csv", index=False)
    for folder, data, test in (("a", "words.txt", "test.csv"), ("b", "test.csv", ("p i",))):
        results = elman.sweep(data, folder, test=test, column="form", **COUNTING)
        assert results["test_bits_per_symbol"].notna().all()
    with pytest.raises(elman.ElmanError, match="`sheet=` has no effect"):
        elman.sweep("words.txt", "c", test="test.csv", column="form", sheet="A", **COUNTING)


@posix
def test_a_sweep_runs_on_a_disk_without_locks(monkeypatch):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOLCK, "No locks")))
    with pytest.warns(UserWarning, match="Cannot lock files in out: No locks"):
        assert elman.sweep("words.txt", "out", **COUNTING)["status"].tolist() == ["ok"]


def test_a_sweep_runs_in_a_process_that_can_have_no_children():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        table = pool.apply(elman.sweep, ("words.txt", "out"), {**COUNTING, "order": [1, 2]})
    assert table["status"].tolist() == ["ok", "ok"]
    assert [elman.load(Path("out", name)).order for name in table["model"]] == [1, 2]


def test_a_second_sweep_is_turned_away():
    plan = Plan("words.txt", {})
    with Folder(Path("out")).holding(plan), pytest.raises(elman.ElmanError, match="Another sweep"):
        elman.sweep("words.txt", "out", **COUNTING)


def test_a_sweep_clears_what_killed_writes_left(tmp_path):
    (tmp_path / "out").mkdir()
    for folder in ("out", "out/trials"):
        leftover = tmp_path / folder / PARTIAL_FILES.replace("*", "killed")
        leftover.touch()
        elman.sweep("words.txt", "out", **COUNTING)
        assert not leftover.exists()


def test_files_that_are_open_in_excel_cost_nothing(monkeypatch):
    opened, replace = ["results.csv", "summary.csv", "plot.svg"], os.replace

    def replace_as_windows_does(source, target):
        if Path(target).name in opened:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr("os.replace", replace_as_windows_does)
    monkeypatch.setattr("elman._studies.sweep.sweep._SECONDS_BETWEEN_TABLES", 0)
    with pytest.warns(UserWarning, match="every trial is kept") as caught:
        first = elman.sweep("words.txt", "out", seeds=3, **COUNTING)
    assert all(name in str(each.message) for name, each in zip(opened, caught, strict=True))
    assert first.attrs["summary"][0]["trials"] == 3
    opened.clear()
    elman.sweep("words.txt", "out", seeds=3, **COUNTING)
    assert pd.read_csv("out/results.csv")["seconds"].tolist() == pytest.approx(first["seconds"])
    assert Path("out/summary.csv").exists() and Path("out/plot.svg").exists()


@contextmanager
def under_way(tmp_path, *more):
    """The command, once it has finished one more trial."""
    before = finished(tmp_path)
    with subprocess.Popen(command(*LINE, *more), stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: finished(tmp_path) > before)
            yield psutil.Process(process.pid)
            process.wait(120)
        finally:
            process.kill()


@pytest.mark.slow
@posix
def test_a_killed_sweep_ends_with_the_same_table(expected, tmp_path):
    for delay in np.random.default_rng(0).uniform(0, 0.05, 2):
        with under_way(tmp_path, "--jobs", 1) as process:
            workers = process.children()
            time.sleep(delay)
            process.kill()
        wait_for(lambda workers=workers: not any(map(is_alive, workers)))
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/trials/*.json")}
    assert 2 <= len(kept) < 12 and run_elman(*LINE).returncode == 0
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    pd.testing.assert_frame_equal(results_in("out"), results_in(expected))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.slow
@posix
def test_a_second_sweep_is_turned_away_and_a_killed_worker_replaced(expected, tmp_path):
    with under_way(tmp_path) as process:
        process.suspend()
        assert "Another sweep is running" in run_elman(*LINE).stderr
        max(process.children(), key=lambda child: child.memory_info().rss).kill()
        process.resume()
    pd.testing.assert_frame_equal(results_in("out"), results_in(expected))


@pytest.mark.slow
@posix
def test_a_full_disk_leaves_a_sweep_that_can_go_on(expected, tmp_path):
    import resource

    def room_for_small_models_only():
        size = max((expected / name).stat().st_size for name in results_in(expected)["model"][:6])
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    full = run_elman(*LINE, preexec_fn=room_for_small_models_only)
    assert full.returncode == 1 and "Cannot write" in full.stderr and 0 < finished(tmp_path) < 12
    for path in tmp_path.glob("out/trials/*.safetensors"):
        elman.load(path)
    run_elman(*LINE)
    pd.testing.assert_frame_equal(results_in("out"), results_in(expected))
