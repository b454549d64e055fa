"""Joining programs."""

import numpy as np
import pytest

import elman
from elman._compiler.backends import reference
from elman._compiler.graph.compose import connect, instantiate
from support import HEADER

NORM = "input x[slots]; let norm = sum[i](x[i] * x[i]);"


def part(template, scope, axes=("a",), **links):
    return instantiate(template, scope, {"slots": axes}, links)


def value(program, output, **arrays):
    return reference.run(program, {"a": 2, "b": 3}, float, arrays, np.zeros(0), [output])[output]


@pytest.mark.parametrize("shape", [(), (2,), (2, 3)])
def test_an_axis_of_a_template_stands_for_any_number(shape):
    x = np.random.default_rng(0).normal(size=shape)
    program = part(NORM, "own", ("a", "b")[: len(shape)], x="x")
    assert value(program, "own.norm", x=x) == pytest.approx((x**2).sum())


def test_two_definitions_are_refused_unless_they_are_to_be_summed():
    parts = [part(NORM, "own", x=name) for name in "xy"]
    with pytest.raises(ValueError, match=r"own\.norm is defined twice"):
        connect(*parts)
    assert value(connect(*parts, summed=["own.norm"]), "own.norm", x=[1, 2], y=[3, 4]) == 30


def test_one_name_on_two_sets_of_axes_is_refused():
    assert "x" in connect(part(NORM, "p", x="x"), part(NORM, "q", x="x")).tensors
    with pytest.raises(ValueError, match="x runs along both"):
        connect(part(NORM, "p", x="x"), part(NORM, "q", ("b",), x="x"))


def test_each_member_of_an_export_has_its_own_base_cases(torch):
    source = f"""{HEADER} param W[unit, feature]; let X[-1, b, i] = 1;
        let Y[t in 0..time, b, h] = sum[i](W[h, i] * X[t - 1, b, i]);"""
    x = np.linspace(-1, 1, 6).reshape(1, 3, 2)
    options = {"network": elman.Network(source), "hidden": 2, "layers": 2, "ensemble": 2}
    model = elman.train(x, targets=x[..., :1], epochs=1, **options)
    exported = model.to_torch()(torch.tensor(x, dtype=torch.float32).transpose(0, 1))["prediction"]
    np.testing.assert_allclose(exported.detach().transpose(0, 1), model.predict(x), atol=1e-6)
