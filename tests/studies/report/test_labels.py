"""The labels of the report's pictures are upright, and clear of one another."""

from itertools import combinations

import numpy as np
import pytest

import elman
from elman._common.plots import label_columns, new_axes
from elman._kinds.base.figures import Section
from elman._kinds.registry import MODELS

IPA = "p b t d k m n s z ʃ t͡ʃ d͡ʒ ɹ ʁ ʌ v w ʍ ə e eː ɛ ɛː œː œy̯ ɑu̯ ɔ c ɐ a aː"
LINE = "the quick brown fox jumps over the lazy dog, and on and on"


def clashes(axes, texts):
    axes.figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in texts]
    return [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]


def section_of(model, heading, words=None):
    sections = MODELS[model.kind].report_sections(model, words)
    (section,) = (s for s in sections if isinstance(s, Section) and s.heading == heading)
    return section


def drawn(model, heading, words=None):
    return [draw() for draw in section_of(model, heading, words).pictures]


def assert_upright_and_clear(axes):
    labels = axes.get_xticklabels()
    assert clashes(axes, labels) == []
    assert {label.get_rotation() for label in labels} == {0}


@pytest.fixture(scope="module")
def text():
    return elman.train([LINE] * 20, kind="text", hidden=8, epochs=3).showing([LINE] * 9, {})


def test_symbols_of_the_ipa_are_upright():
    random = np.random.default_rng(0)
    model = elman.train(
        [" ".join(random.choice(IPA.split(), 9)) for _ in range(50)], hidden=4, epochs=1
    )
    for axes in (*drawn(model, "What it expects"), elman.figures.hinton(model, "W")):
        assert_upright_and_clear(axes)


@pytest.mark.slow
def test_the_symbols_of_an_alignment_are_upright():
    model = elman.train(["t͡ʃ œy̯ ə", "ə t͡ʃ"], targets=["a b", "b a"], hidden=4, epochs=1)
    (axes,) = drawn(model, "Alignments", ["t͡ʃ œy̯ ə"])
    assert_upright_and_clear(axes)


def test_only_words_that_have_no_room_are_turned():
    axes = new_axes(2, 2)
    label_columns(axes, range(10), ["a", *["mountainside"] * 9])
    assert [label.get_rotation() for label in axes.get_xticklabels()] == [0, *[90] * 9]


def test_the_scale_of_small_probabilities_can_be_read():
    model = elman.train([" ".join(IPA.split()[n:]) for n in range(20)], hidden=4, epochs=1)
    (scale,) = elman.figures.successors(model).child_axes
    assert len(scale.get_xticklabels()) > 2 and clashes(scale, scale.get_xticklabels()) == []


def test_what_overflows_is_not_drawn():
    source = elman.Network.load("elman").source.replace("tanh(drive", "relu(drive")
    options = {"network": elman.Network(source), "initial_weights": {"R": 1e30, "bias": 1}}
    model = elman.train(["a b a b a b a"], hidden=2, epochs=0, mix=0, **options)
    for picture in (elman.figures.successors, elman.figures.surprisal):
        with pytest.raises(elman.ElmanError, match="overflows"):
            picture(model)
    assert "overflows" in section_of(model, "What it expects").text


def test_the_end_of_a_line_turns_no_letter(text):
    assert_upright_and_clear(elman.figures.successors(text))


def test_long_lines_are_shown_whole_in_rows_that_fit_a_page(text):
    _, *rows = drawn(text, "What it expects", ["fox", LINE, "dog"])
    shown = ["".join(label.get_text() for label in axes.get_xticklabels()) for axes in rows]
    assert shown[0] == "fox<eol>"
    assert "".join(shown) == f"fox<eol>{LINE}<eol>dog<eol>".replace(" ", "␣")
    assert max(axes.figure.get_figwidth() for axes in rows) < 8
    heights = [bar.get_height() for axes in rows for bar in axes.patches]
    whole = elman.figures.surprisal(text, ["fox", LINE, "dog"])
    assert heights == [bar.get_height() for bar in whole.patches]


@pytest.mark.parametrize(("lines", "paths"), [(None, 1), ([LINE, LINE[4:]], 2)])
def test_a_path_through_a_long_line_is_cut_short_and_says_so(text, lines, paths):
    axes = elman.figures.trajectories(text, lines)
    names = [name.get_text().strip() for name in axes.get_legend().get_texts()]
    assert len(names) == paths and names[0].startswith("First 16 steps of: the quick brown")
    labels = [each for each in axes.texts if each.get_text()]
    assert len(labels) == 16 * paths and clashes(axes, labels) == []
