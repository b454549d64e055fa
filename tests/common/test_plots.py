"""The fonts of saved figures."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest

from elman._common import plots

pytestmark = pytest.mark.filterwarnings("error")


@plots.figure_function
def titled(title):
    axes = plots.new_axes(2, 1)
    axes.set_title(title)
    return axes


@pytest.mark.parametrize("name", ["f.png", "f.pdf"])
def test_a_character_with_no_font_gets_one_warning(name, tmp_path):
    plots.save(titled("t͡ʃ ɛ̃").figure, tmp_path / name)
    with pytest.warns(UserWarning, match=r"HIRAGANA LETTER KA.*\.svg.*font\.family") as caught:
        plots.save(titled("かな").figure, tmp_path / name)
    assert len(caught) == 1


def test_an_svg_keeps_any_script_as_text(tmp_path):
    plots.save(titled("かな").figure, tmp_path / "f.svg")
    picture = (tmp_path / "f.svg").read_text("utf-8")
    assert "かな" in picture and "Last Resort" not in picture


def test_drawing_leaves_the_filters_of_warnings_alone():
    filters = warnings.filters
    with plots.styled():
        assert warnings.filters is filters


def test_threads_leave_matplotlibs_settings_as_they_were():
    before = list(matplotlib.rcParams["font.family"])
    with ThreadPoolExecutor(4) as pool:
        pictures = set(pool.map(lambda _: plots.render(titled("かな").figure, "svg"), range(8)))
    assert len(pictures) == 1 and matplotlib.rcParams["font.family"] == before


def test_the_users_font_supplies_what_ours_lacks(tmp_path):
    letter = "\N{MATHEMATICAL SCRIPT CAPITAL A}"
    with pytest.warns(UserWarning, match="shows boxes"):
        plots.save(titled(letter).figure, tmp_path / "f.png")
    with matplotlib.rc_context({"font.family": "STIXGeneral"}):  # it comes with Matplotlib
        plots.save(titled(letter).figure, tmp_path / "f.png")
