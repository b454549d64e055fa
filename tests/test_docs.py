"""The examples in the docs, run as a reader would run them."""

import re
import shlex
from pathlib import Path

import pytest

import elman
from support import run_elman

ROOT = Path(__file__).parents[1]


def blocks(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["docs/your-own-cell.md", "docs/python.md"])
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    """Equations go to the end of skip.rnn. Lines shown under a command must be in its output."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in blocks(page):
        if language == "rnn":
            with Path("skip.rnn").open("a") as file:
                file.write(text)
        elif language == "python":
            exec(text, names)
        else:
            for session in text.split("$ elman ")[1:]:
                line, *shown = session.splitlines()
                result = run_elman(*shlex.split(line))
                assert result.returncode == any(each.startswith("error") for each in shown)
                assert set(shown) <= set(result.stdout.splitlines())
    assert isinstance(names["model"], elman.Model)


def test_the_notations_example_is_sound():
    ((_, source),) = blocks("docs/notation.md")
    assert elman.Network(source).audit() == []


def test_the_picture_is_current(tmp_path):
    elman.Network.load("elman").draw(tmp_path / "elman.svg")
    assert (tmp_path / "elman.svg").read_text() == (ROOT / "docs/elman.svg").read_text()
