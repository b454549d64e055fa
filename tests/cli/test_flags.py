"""Each command takes the options that bear on it, and refuses the others."""

import re

import pytest
from click.testing import CliRunner

from elman._cli.commands import _elman
from elman._common.options import declared
from elman._kinds.series import SeriesReadingOptions
from elman._kinds.symbols.options import ReadingOptions
from elman._tables.options import TableOptions
from support import FORMATS


def invoke(*arguments):
    return CliRunner().invoke(_elman, [*map(str, arguments)])


def listed(command):
    """The keywords of the flags in a command's help."""
    flags = re.findall(r"^  (?:-\w, )?--([\w-]+)", invoke(command, "--help").output, re.MULTILINE)
    return {flag.replace("-", "_") for flag in flags}


OF_WORDS = set(declared(ReadingOptions))
OF_SERIES = set(declared(SeriesReadingOptions)) - {"columns"}  # a model keeps its columns
READS = {
    "score": OF_WORDS,
    "predict": OF_WORDS,
    "fit": set(declared(TableOptions)) - {"header"} | {"column"},
    "sample": OF_WORDS - {"decimal", "na_values"},
    "forecast": OF_SERIES,
    "eval": OF_WORDS | OF_SERIES,
    "report": OF_WORDS | OF_SERIES,
    "states": OF_WORDS | OF_SERIES,
    "train": OF_WORDS | OF_SERIES,
    "sweep": OF_WORDS | OF_SERIES,
}


@pytest.mark.parametrize("command", _elman.commands)
def test_the_help_lists_options_only_for_the_files_that_a_command_reads(command):
    assert listed(command) & (OF_WORDS | OF_SERIES) == READS.get(command, set())


def test_only_train_lists_snapshots():
    assert "snapshots" in listed("train") - listed("sweep")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seeds", 3, "--seeds", 1], "--seeds takes one value"),
        (["words.txt"], "words.txt is given more than once"),
    ],
)
def test_a_sweep_refuses_what_it_would_not_use(arguments, message, tmp_path):
    result = invoke("sweep", "words.txt", *arguments, "-o", tmp_path / "out")
    assert message in str(result.exception)
    assert not (tmp_path / "out").exists()


def test_a_forecast_has_no_use_for_a_seed(tmp_path):
    (tmp_path / "series.csv").touch()
    result = invoke("eval", FORMATS / "2/series.safetensors", tmp_path / "series.csv", "--seed", 1)
    assert str(result.exception) == "`seed=` does not apply to a model of series."
