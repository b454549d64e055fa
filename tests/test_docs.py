"""The examples in the docs, run as a reader would run them."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import elman
from support import WORDS, run_elman

ROOT = Path(__file__).parents[1]


def blocks(page):
    """Each block's language and text, and the file that the page last said to save."""
    text = (ROOT / page).read_text(encoding="utf-8")
    for block in re.finditer(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        files = re.findall(r"Save\s[^.]*\sas `([\w.]+)`", text[: block.start()])
        yield block[1], block[2], files[-1] if files else None


def run_page(page, quicker=()):
    """Lines shown under a command must be in its output."""
    names = {}
    for language, text, saved_as in blocks(page):
        if language in ("rnn", "csv"):
            with Path(saved_as).open("a") as file:
                file.write(text)
        elif language == "python":
            exec(text, names)
        else:
            for session in text.split("$ elman ")[1:]:
                line, *shown = session.splitlines()
                is_slow = line.startswith("train") and "kneser-ney" not in line
                result = run_elman(*shlex.split(line), *(quicker if is_slow else ()))
                assert result.returncode == any(each.startswith("error") for each in shown), line
                assert set(shown) <= set(result.stdout.splitlines())


@pytest.fixture(autouse=True)
def _among_the_files_that_pages_mention(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.safetensors")
    Path("words.txt").write_text("\n".join(WORDS))
    Path("hello.txt").write_text("hello")
    months = (f"{2000 + n // 12}-{n % 12 + 1:02},{n + n % 12 * 3}\n" for n in range(90))
    Path("sales.csv").write_text("month,sales\n" + "".join(months))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    ["your-own-cell", "python", "text", "vectors", "inside", "sweeps", "trainer"],
)
def test_a_page_runs_from_top_to_bottom(page):
    run_page(f"docs/{page}.md")


@pytest.mark.slow
def test_the_study_of_choices_finds_what_its_page_says():
    run_page("docs/a-study-of-choices.md")


@pytest.mark.slow
@pytest.mark.parametrize("page", ["guide", "series"])
def test_a_page_runs_with_smaller_networks(page):
    run_page(f"docs/{page}.md", ["--hidden", 8, "--epochs", 1])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*in the training data")
def test_the_wug_test_finds_what_its_page_says():
    run_page("docs/wug-test.md")
    predicted = elman.load("past.safetensors").predict(["plick", "spling"])
    assert predicted["prediction"].tolist() == ["plicked", "splung"]
    groups = elman.load("damaged.safetensors").evaluate("verbs.csv", by="class")["groups"]
    assert groups["irregular"]["word_error_rate"] > groups["regular"]["word_error_rate"]


@pytest.mark.slow
def test_the_study_of_harmony_finds_what_its_page_says():
    shutil.copytree(ROOT / "docs/data", ".", dirs_exist_ok=True)
    run_page("docs/vowel-harmony.md")
    page = (ROOT / "docs/vowel-harmony.md").read_text("utf-8")
    shown = np.float64([re.findall(r"\d\.\d\d", row) for row in re.findall(r"(?m)^.*\d \|$", page)])
    conditions = [*(f"accuracy_across_{n}" for n in (1, 2, 4, 8)), "accuracy_unheard"]
    found = pd.concat(pd.read_csv(f"{name}/summary.csv") for name in ("trigrams", "networks"))
    assert found["trials"].tolist() == [10, 10, 10]
    np.testing.assert_allclose(found[conditions], shown, atol=0.08)


RECIPES = [text for _, text, _ in blocks("docs/recipes.md")]


@pytest.mark.slow
@pytest.mark.parametrize("text", RECIPES, ids=range(len(RECIPES)))
def test_a_recipe_runs_by_itself(text):
    if "import torch" in text:
        pytest.importorskip("torch")
    exec(text, {})


def test_the_exports_page_runs(torch):
    run_page("docs/exports.md")


@pytest.mark.slow
def test_each_door_of_the_readme_shows_its_real_output():
    """Figures may differ a little, since processors round differently."""
    number = r"-?\d+\.\d{6,}"
    commands = 0
    for language, text, saved_as in blocks("README.md"):
        if language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, {}, "README", None, 0)
            assert doctest.DocTestRunner().run(example) == (0, 4)
        elif language != "console":
            Path(saved_as).write_text(text)
        for session in text.split("$ elman ")[1:]:
            line, _, shown = session.partition("\n")
            found = run_elman(*shlex.split(line)).stdout
            texts = (re.sub(number, "X", each) for each in (shown, found))
            assert doctest.OutputChecker().check_output(*texts, doctest.ELLIPSIS), found
            if figures := re.findall(number, shown):
                assert np.float64(re.findall(number, found)) == pytest.approx(
                    np.float64(figures), rel=0.15
                )
            commands += 1
    assert commands == 4
    mended = elman.Network(Path("mine.rnn").read_text().replace("R[k, h]", "R[h, k]"))
    assert len(elman.train(WORDS, network=mended, epochs=1).history) == 1
    scores = elman.load("english.safetensors").score("nonwords.txt", covariates=True)
    assert not scores["is_word"].any()
    assert all(word in (ROOT / "Makefile").read_text() for word in scores["word"])


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text("utf-8"))
        for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", prose):
            path = page.parent / target if target else page
            headings = re.findall("^#+ (.*)", path.read_text("utf-8", "replace"), re.MULTILINE)
            assert anchor in ["", *(h.lower().replace(" ", "-") for h in headings)], (page, anchor)


NOTATION = [(language, text) for language, text, _ in blocks("docs/notation.md")]


@pytest.mark.parametrize(("language", "text"), NOTATION, ids=range(len(NOTATION)))
def test_an_example_of_the_notation_runs(language, text):
    if language == "python":
        exec(text, {})
        return
    network = elman.Network(text)
    assert network.audit() == []
    assert network.check(gradients=True).passed


def test_the_picture_is_current(tmp_path):
    elman.Network.load("elman").draw(tmp_path / "elman.svg")
    assert (tmp_path / "elman.svg").read_text() == (ROOT / "docs/elman.svg").read_text()
