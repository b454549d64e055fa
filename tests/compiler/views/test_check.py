"""`elman check`, `elman networks` and the picture of the graph."""

import json
from itertools import combinations
from xml.etree import ElementTree

import pytest

import elman
from elman._compiler.network.bundled import bundled_networks
from elman._compiler.views.backward import backward_source
from elman._compiler.views.cell import cell_reads
from elman._compiler.views.keeping import what_is_kept
from elman._compiler.views.placement import place
from elman._compiler.views.unrolled import unroll
from support import assert_same, random_arrays, run_elman, with_loss

ELMAN = elman.Network.load("elman")
BROKEN = ELMAN.source.replace("R[h, k] * hidden[t - 1", "R[k, h] * hidden[t - 2")


def texts_of(svg):
    return [e.text for e in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_a_sound_network_is_described():
    result = run_elman("check", "elman", "--size", "feature=3", "--size", "unit=4", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["findings"], report["parameters"]) == (0, [], 32)
    assert report["edges"] == [
        "hidden[-1, b, h] <- start[b, h]",
        "hidden[t, b, h] <- X[t, b, i] via W[h, i]",
        "hidden[t, b, h] <- hidden[t - 1, b, k] via R[h, k]",
        "hidden[t, b, h] <- bias[h]",
        "Y[t, b, h] <- hidden[t, b, h]",
        "Y_h[b, h] <- hidden[time - 1, b, h]",
    ]
    time, batch, sums, earlier, outputs = report["answers"].values()
    assert (time[0][:2], batch[0][:2], [line[0] for line in sums]) == ("t,", "b,", ["i", "k"])
    assert earlier == ["hidden[t - 1, b, k], 1 step back, by hidden"]
    assert outputs == [
        "Y observes hidden at every step",
        "Y_h observes hidden at the last step only",
    ]
    assert report["outside_loops"] == ["drive = sum[i](W[h, i] * X[t, b, i])", "Y[t, b, h]"]


def test_order_and_parameters():
    text = elman.Network.load("bidirectional").describe()
    assert text.index("loop forward") < text.index("loop backward")
    assert "33,024 + 256 × feature, with unit = 128" in text


def test_errors_are_listed_and_drawn(tmp_path):
    (path := tmp_path / "broken.rnn").write_text(BROKEN)
    result = run_elman("check", path, "--json", "--graph", tmp_path / "out.svg")
    findings = json.loads(result.stdout)["findings"]
    assert result.returncode == 1
    assert [(f["code"], f["severity"], f["line"]) for f in findings] == [
        ("transposed", "error", 16),
        ("undefined-read", "error", 16),
    ]
    texts = texts_of((tmp_path / "out.svg").read_text(encoding="utf-8"))
    assert {"R: transposed, undefined-read", "R: transposed", "hidden[-2]", "undefined"} <= set(
        texts
    )
    assert "2 errors, no warnings" in run_elman("check", path).stdout


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (
            "hidden[7,3,10]",
            [
                "X[7, 3, i] for i in 0..feature",
                "W[10, i] for i in 0..feature",
                "hidden[6, 3, k] for k in 0..128",
                "R[10, k] for k in 0..128",
                "bias[10]",
            ],
        ),
        ("hidden[-1, 0, 5]", ["start[0, 5]"]),
        ("Y_h[2, 127]", ["hidden[time - 1, 2, 127]"]),
    ],
)
def test_what_a_cell_reads(cell, expected):
    assert cell_reads(ELMAN.program, ELMAN.axis_sizes({}), cell)[1] == expected


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("hidden[7,3,128]", "unit is 128"),
        ("hidden[-2,0,0]", "No clause"),
        ("hidden[7,3]", "each of its axes"),
        ("hidden[t,3,1]", "each of its axes"),
        ("hiden[7,3,1]", "Did you mean"),
        ("X[0,0,0]", "given"),
        ("hidden[", "not an element"),
    ],
)
def test_a_cell_that_does_not_exist(cell, message):
    with pytest.raises(elman.ElmanError, match=message):
        cell_reads(ELMAN.program, ELMAN.axis_sizes({}), cell)


@pytest.mark.parametrize(
    ("network", "output", "expected"),
    [
        (
            "lstm",
            "Y_h",
            [
                "does not grow",
                "cell: between blocks, its last step",
                "forget: nothing",
                "Y, Y_c: not computed",
            ],
        ),
        ("lstm-peephole-norm", "Y", ["Memory grows only for Y", "centred: one step"]),
        ("bidirectional", "Y_h", ["Memory grows with time, because"]),
    ],
)
def test_what_is_kept(network, output, expected):
    network = elman.Network.load(network)
    text = "\n".join(what_is_kept(network.program, network.axis_sizes({}), [output]))
    assert [words for words in expected if words not in text] == []


@pytest.mark.parametrize("name", bundled_networks())
def test_the_printed_backward_pass_is_a_network_that_gives_the_gradients(name):
    network = with_loss(name)
    printed = elman.Network(backward_source(network.program, network.axis_sizes({})))
    arrays = random_arrays(network, time=4, batch=2, feature=3, unit=5, target=2)
    options = {"lengths": [4, 2], "backend": "reference"}
    gradients = network.gradients(arrays, **options)
    expected = {f"d_{name}": gradients[name] for name in network.program.named("param")}
    assert_same(printed.run(arrays, list(expected), **options), expected)


def test_the_command_prints_a_backward_pass_that_checks():
    source = run_elman("check", "elman", "--gradients").stdout
    assert "sum[h](d_hidden_net[t + 1, b, h] * transposed(R)[k, h])" in source
    assert elman.Network(source).audit() == []


@pytest.mark.parametrize("name", bundled_networks())
def test_nothing_in_a_picture_overlaps_or_falls_outside(name):
    placed = place(unroll(elman.Network.load(name).program, []))
    shapes = [*placed.boxes.values(), *placed.labels.values()]
    for first, second in combinations(shapes, 2):
        assert not first.touches(second.centre, complex(second.width, second.height) / 2)
    for shape in shapes:
        assert shape.width / 2 < shape.centre.real < placed.size.real - shape.width / 2
        assert shape.height / 2 < shape.centre.imag < placed.size.imag - shape.height / 2


def test_an_arrow_bends_round_a_box_without_leaving_the_picture():
    network = elman.Network("""
        axis time: time; axis batch: batch; axis arm = 2; input choice[time, batch]: arm; param k;
        input reward[time, batch]; reward[t, b] ~ bernoulli(chance[b, choice[t, b]]);
        input chance[batch, arm];
        let Q[-1, b, a] = 0;
        let Q[t in 0..time, b, a] = Q[t - 1, b, a] + hit[t, b, a] * reward[t, b];
        let hit[t, b, a] = a == choice[t, b];
        choice[t, b] ~ categorical_logit[a](k * Q[t - 1, b, a]);""")
    placed = place(unroll(network.program, []))
    heights = [curve.at(n / 20).imag for curve in placed.curves.values() for n in range(21)]
    assert min(heights) > 0 and max(heights) < placed.size.imag


def test_dot(tmp_path):
    ELMAN.draw(tmp_path / "graph.dot")
    text = (tmp_path / "graph.dot").read_text(encoding="utf-8")
    assert '"hidden[0]" -> "hidden[1]" [label="R"' in text
    assert text.count("->") == 11
    for name, message in (("graph.png", r"\.svg or \.dot"), ("absent/graph.svg", "Cannot write")):
        with pytest.raises(elman.ElmanError, match=message):
            ELMAN.draw(tmp_path / name)


def test_a_notebook_shows_equations_and_graph_as_text():
    page = elman.Network("// <script>alert(1)</script>\n" + ELMAN.source)._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "hidden[2]" in texts_of(page[page.index("<svg") : page.index("</div>")])
    assert "error[syntax]" in elman.Network("let")._repr_html_()


def test_bundled_networks_are_listed_and_printed():
    assert [line.split()[0] for line in run_elman("networks").stdout.splitlines()] == list(
        bundled_networks()
    )
    assert run_elman("networks", "elman").stdout == ELMAN.source
    assert "Did you mean `gru`" in run_elman("networks", "gruu").stderr


@pytest.mark.parametrize(
    ("right", "wrong", "arrow"),
    [
        ("hidden[t - 1, b, k]", "hiden[t - 1, b, k]", ("hiden[0]", "unknown-name")),
        ("hidden[t - 1, b, k]", "hidden[t - 1, k]", ("hidden[0]", "rank-mismatch")),
        ("X[t, b, i]", "X[b, t, i]", ("X[1]", "axis-mismatch")),
        ("R[h, k]", "R[h]", None),
        ("param R", "input spare[unit]; param R", None),
    ],
)
def test_every_finding_is_marked_in_the_graph(right, wrong, arrow):
    network = elman.Network(ELMAN.source.replace(right, wrong))
    graph = unroll(network.program, network._problems, network.source)
    marks = {code for each in (*graph.arrows, *graph.boxes.values()) for code in each.faults}
    assert marks == {finding.code for finding in network.audit()} != set()
    if arrow:
        assert arrow in {(str(a.source), *a.faults) for a in graph.arrows if a.target.step == 1}


@pytest.mark.parametrize("name", elman.Network.bundled())
def test_every_arrow_can_be_followed(name):
    placed = place(unroll(elman.Network.load(name).program, []))
    courses = {
        (round(c.at(0.3).real), round(c.at(0.6).imag), round(c.end.real))
        for c in placed.curves.values()
    }
    assert len(courses) == len(placed.curves)
    for arrow, curve in placed.curves.items():
        others = [
            box for node, box in placed.boxes.items() if node not in (arrow.source, arrow.target)
        ]
        assert not any(box.touches(curve.at(n / 100)) for box in others for n in range(101)), arrow
        assert not any(label.touches(curve.end) for label in placed.labels.values()), arrow
