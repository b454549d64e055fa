"""A user's name never meets one that the compiler makes up."""

import numpy as np

import elman
from elman._compiler.views.backward import backward_source


def test_an_unread_parameter_named_like_an_intermediate_has_no_gradient():
    network = elman.Network("param x; param loss_net; let loss = tanh(2 * x);")
    gradients = network.gradients({"x": 0.0, "loss_net": 1.0}, backend="reference")
    np.testing.assert_array_equal([gradients["x"], gradients["loss_net"]], [2, 0])


def test_the_printed_backward_pass_allows_an_axis_named_like_a_variable():
    network = elman.Network("axis i0; param x[i0]; param y[i0]; let loss = sum[k](x[k]);")
    printed = elman.Network(backward_source(network.program, network.axis_sizes({})))
    found = printed.run({"x": [1.0, 2], "y": [3.0, 4]}, ["d_x", "d_y"], backend="reference")
    assert (found["d_x"].tolist(), found["d_y"].tolist()) == ([1, 1], [0, 0])
