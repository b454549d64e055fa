"""Each command takes the options that bear on it, and refuses the others."""

import pytest
from click.testing import CliRunner

from elman._cli.commands import _elman
from support import FORMATS


def invoke(*arguments):
    return CliRunner().invoke(_elman, [*map(str, arguments)])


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
