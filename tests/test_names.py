"""A user's name never meets one that the compiler makes up."""

import numpy as np

import elman


def test_an_unread_parameter_named_like_an_intermediate_has_no_gradient():
    network = elman.Network("param x; param loss_net; let loss = tanh(2 * x);")
    gradients = network.gradients({"x": 0.0, "loss_net": 1.0}, backend="reference")
    np.testing.assert_array_equal([gradients["x"], gradients["loss_net"]], [2, 0])
