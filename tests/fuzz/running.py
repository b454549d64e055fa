"""The routes through `Network`. Each is held to the interpreter, on a ragged batch if it can be."""

import copy
import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

import elman
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.causality import lookahead
from elman._compiler.language.printer import show_program
from elman._compiler.views.backward import backward_source
from fuzz.trial import NotApplicableError, Trial
from programs import split_clauses
from support import assert_same

NOISE = ("normal", "uniform")


def alone(trial):
    """An example in a ragged batch equals itself alone, whatever the padding holds."""
    if "mixes batch" in trial.case.source:
        raise NotApplicableError
    arrays, length = trial.arrays, trial.case.lengths[0]
    padded = arrays["X"].copy()
    padded[length:, 0] = np.nan
    assert_same(trial.interpret({**arrays, "X": padded}, trial.case.lengths), trial.outputs)
    single = trial.interpret(trial.along(trial.along(arrays, "batch", [0]), "time", range(length)))
    for name in trial.case.families:
        if "batch" in (axes := trial.axes(name)):
            window = {"time": slice(length), "batch": slice(1)}
            part = trial.outputs[name][tuple(window.get(axis, slice(None)) for axis in axes)]
            assert_same({name: part}, {name: single[name]})


def padding(trial):
    """More padding, of NaN, changes no output and no gradient, on any route."""
    steps = trial.case.sizes["time"]

    def padded(arrays, value):
        def pad(name, array):
            widths = [(0, 2 * (axis == "time")) for axis in trial.axes(name)]
            fill = value if array.dtype.kind == "f" else 0
            return np.pad(array, widths, constant_values=fill) if widths else array

        return {name: pad(name, array) for name, array in arrays.items()}

    longer = copy.copy(trial)
    longer.case = replace(trial.case, sizes={**trial.case.sizes, "time": steps + 2})
    longer.arrays = padded(trial.arrays, np.nan)
    longer.outputs, longer.gradients = padded(trial.outputs, 0), padded(trial.gradients, 0)
    assert_same(longer.interpret(longer.arrays, trial.case.lengths), longer.outputs)
    _on_some_routes(longer, [native, to_onnx])


def naming(trial):
    """A hazard gives one gradient, whether it has a name or is written inside its branch."""
    source = trial.case.source
    for name, hazard in re.findall(r"let (\w+) = ([^;]*); if \w+ > 0 { \1 }", source):
        source = source.replace(f"{{ {name} }}", f"{{ {hazard} }}")
    for name, hazard in re.findall(r"let (r\d+)\[.*?\] = (.*);", trial.case.source):
        # A split clause has 0 for one of its variables, and is left as it is.
        if source.count(f"let {name}[") == 1:
            variables = re.search(r"\[.*?\]", hazard)[0]
            source = source.replace(f"{{ {name}{variables} }}", f"{{ {hazard} }}")
    if source == trial.case.source:
        raise NotApplicableError
    options = {"lengths": trial.case.lengths, "backend": "reference"}
    assert_same(trial.gradients, elman.Network(source).gradients(trial.arrays, **options))


def untaken(trial):
    """An example of NaN adds nothing to a gradient, if the loss reads it in no branch taken."""
    names = [name for name in trial.case.families if "batch" in trial.axes(name)]
    if "mixes batch" in trial.case.source or not names:
        raise NotApplicableError
    terms = []
    for name in names:
        at = ", ".join("x0" if a == "batch" else f"x{n}" for n, a in enumerate(trial.axes(name), 1))
        terms.append(f"sum[{at}](if x0 > 0 {{ sin({name}[{at}]) }} else {{ 0 }})")
    terms += ["log_prior"] * ("log_prior" in trial.case.families)
    source = re.sub(r"let loss = .*", f"let loss = {' + '.join(terms)};", trial.case.source)
    clean = Trial(replace(trial.case, source=source, families=[]))
    soiled = copy.copy(clean)
    soiled.arrays = {**clean.arrays, "X": clean.arrays["X"].copy()}
    soiled.arrays["X"][:, 0] = np.nan
    soiled.outputs, soiled.gradients = clean.outputs, clean.gradients
    _on_some_routes(soiled)


def _on_some_routes(trial, more=()):
    """The interpreter gives the gradients that `trial` holds, as does one route, by the seed."""
    options = {"lengths": trial.case.lengths}
    found = trial.network.gradients(trial.arrays, backend="reference", **options)
    assert_same(found, trial.gradients)

    def natively(trial):
        assert_same(trial.network.gradients(trial.arrays, **options), trial.gradients)

    with suppress(NotApplicableError):
        Random(trial.case.seed).choice([natively, to_torch, to_torch, *more])(trial)


def causality(trial):
    """A later input never changes an output that is said to be causal."""
    program, arrays = trial.program, trial.arrays
    timed = [name for name in trial.case.families if "time" in trial.axes(name)]
    causal = [name for name in timed if not lookahead(program, nominal_sizes(program), name)]
    if not causal:
        raise NotApplicableError
    before = trial.interpret(arrays)
    steps = range(trial.case.sizes["time"])
    longer = trial.along(arrays, "time", [*steps, *steps])
    after = trial.interpret({**longer, "X": np.concatenate([arrays["X"], arrays["X"] + 1])})
    for name in causal:
        start = after[name].take(steps, trial.axes(name).index("time"))
        assert_same({name: start}, {name: before[name]})


def assert_slope(slope, function, point, direction, tolerance):
    """`slope` is that of `function` along `direction`, by central differences."""

    def difference(step):
        up, down = (
            function({name: point[name] + sign * step * direction[name] for name in direction})
            for sign in (1, -1)
        )
        return (up - down) / (2 * step)

    # A kink may lie within the first step, or a large loss may drown it in rounding.
    found = []
    for step in (1e-6, 1e-8, 1e-4):
        found.append(difference(step))
        if abs(slope - found[-1]) <= tolerance * max(1, abs(slope)):
            return
    raise AssertionError(f"the slope is {slope}, and finite differences give {found}")


def gradients(trial):
    """The gradients agree with finite differences, along a random direction."""
    trial.unless_it_uses("stop_gradient")
    direction = trial.draw(trial.case.seed + 1, trial.case.sizes)
    # A step would take observed data out of its support.
    direction = {n: direction[n] for n in trial.gradients if not trial.program.tensors[n].supports}
    slope = sum((trial.gradients[name] * direction[name]).sum() for name in direction)

    def loss(arrays):
        return trial.interpret(trial.arrays | arrays, trial.case.lengths)["loss"]

    assert_slope(slope, loss, trial.arrays, direction, 1e-5)


def splitting(trial):
    """Splitting clauses by index leaves truncated gradients alone."""
    trial.unless_it_uses(*NOISE)
    source = split_clauses(trial.case.source, Random(trial.case.seed), 0.6)
    if source == trial.case.source:
        raise NotApplicableError
    options = {"bptt": trial.bptt, "lengths": trial.case.lengths, "backend": "reference"}
    found = elman.Network(source).gradients(trial.arrays, **options)
    assert_same(found, trial.truncated_gradients)


def pieces(trial, backend="reference"):
    """Running in pieces equals running the whole. A trainable network is never refused."""
    network, names = trial.network, trial.case.families
    names = trial.observed if trial.case.is_trainable else names[:1]
    arrays = trial.draw(trial.case.seed, {**trial.case.sizes, "time": 6})
    whole, state = trial.interpret(arrays), None
    timed = {name: trial.axes(name).index("time") for name in names if "time" in trial.axes(name)}
    for steps in (range(1), range(1, 2), range(2, 6)):
        try:
            piece, state = network.advance(
                trial.along(arrays, "time", steps), state, names, backend=backend
            )
        except elman.ElmanError as error:
            if "cannot be run in pieces" in str(error) and not trial.case.is_trainable:
                raise NotApplicableError from None
            raise
        for name, slot in timed.items():
            assert_same({name: piece[name]}, {name: whole[name].take(steps, slot)})
    for name in piece.keys() - timed.keys():
        assert_same({name: piece[name]}, {name: whole[name]})


def printed(trial):
    """A printed program means the same."""
    network = elman.Network(show_program(trial.program))
    found = network.run(trial.arrays, "loss", lengths=trial.case.lengths, backend="reference")
    assert_same(found, {"loss": trial.outputs["loss"]})


def printed_backward(trial):
    """The printed backward pass computes the gradients."""
    network = elman.Network(backward_source(trial.program, trial.network.axis_sizes({})))
    taken = set(re.findall(r"\w+", trial.case.source))  # such an adjoint gets another name
    learned = trial.program.named("param") or trial.gradients
    names = [name for name in learned if f"d_{name}" not in taken and not name.startswith("d_")]
    expected = {f"d_{name}": trial.gradients[name] for name in names}
    given = {name: array for name, array in trial.arrays.items() if name in network.program.tensors}
    try:
        found = network.run(given, list(expected), lengths=trial.case.lengths, backend="reference")
    except elman.ElmanError as error:
        # An example has no word for the longest length or the mean, so all must have one length.
        if "whose length applies" not in str(error):
            raise
        found = network.run(given, list(expected), backend="reference")
        whole = trial.network.gradients(trial.arrays, backend="reference")
        expected = {f"d_{name}": whole[name] for name in names}
    assert_same(found, expected)


def native(trial):
    found = trial.network.run(trial.arrays, trial.observed, lengths=trial.case.lengths)
    assert_same(found, trial.outputs)


def native_gradients(trial):
    bptt = Random(trial.case.seed).choice([None, trial.bptt])
    soiled = trial.arrays | {name: trial.arrays[name] * np.nan for name in trial.gradients}
    trial.network.gradients(soiled, bptt=bptt)  # leaves NaN in the memory that is reused
    found = trial.network.gradients(trial.arrays, bptt=bptt, lengths=trial.case.lengths)
    assert_same(found, trial.truncated_gradients if bptt else trial.gradients)


def simulated(trial):
    """Native code draws what the interpreter does, and the likelihood takes those draws."""
    drawn = {name for name, tensor in trial.program.tensors.items() if tensor.supports}
    if not drawn:
        raise NotApplicableError
    arrays = {name: array for name, array in trial.arrays.items() if name not in drawn}
    options = {"lengths": trial.case.lengths, "seed": trial.case.seed}
    found = trial.network.simulate(arrays, **options)
    assert_same(found, trial.network.simulate(arrays, backend="reference", **options))
    assert np.isfinite(trial.interpret(arrays | found, trial.case.lengths)["loss"])


def native_pieces(trial):
    pieces(trial, "native")


def _for_export(trial, dtype):
    """The weights, the inputs, and the options of an export."""
    trial.unless_it_uses(*NOISE)
    arrays = trial.arrays | {name: trial.arrays[name].astype(dtype) for name in trial.gradients}
    weights = {name: arrays.pop(name) for name in trial.program.named("param")}
    size = {a: n for a, n in trial.case.sizes.items() if not trial.program.is_dynamic(a)}
    return weights, arrays, {"observe": trial.observed, "size": size}


def _exported(export, trial):
    """The result of `export`, which may refuse a name that it needs for itself."""
    try:
        return export()
    except elman.ElmanError as error:
        if "`lengths`" in str(error) and "lengths" in trial.program.tensors:
            raise NotApplicableError from None
        raise


def to_torch(trial, backend="torch"):
    """The module's outputs, and its gradients under autograd."""
    import torch

    weights, inputs, options = _for_export(trial, np.float64)
    module = _exported(
        lambda: trial.network.to_torch(weights, backend=backend, **options), trial
    ).double()
    taken = module._portable.program.tensors
    inputs = {
        n: torch.tensor(a, requires_grad=n in trial.gradients)
        for n, a in inputs.items()
        if n in taken
    }
    outputs = module(inputs, lengths=trial.case.lengths)
    assert_same({name: value.detach().numpy() for name, value in outputs.items()}, trial.outputs)
    if outputs["loss"].requires_grad:
        outputs["loss"].backward()
    leaves = {**inputs, **dict(module.named_parameters())}
    for name in leaves.keys() & trial.gradients.keys():
        gradient, wanted = leaves[name].grad, trial.gradients[name]
        assert_same({name: 0 * wanted if gradient is None else gradient.numpy()}, {name: wanted})


def native_module(trial):
    to_torch(trial, "native")


def to_onnx(trial):
    """The file's outputs in ONNX Runtime, with its optimiser on."""
    import onnxruntime

    weights, inputs, options = _for_export(trial, np.float32)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "network.onnx"
        _exported(lambda: trial.network.to_onnx(path, weights, **options), trial)
        session = onnxruntime.InferenceSession(path.read_bytes(), settings)
    taken = {each.name for each in session.get_inputs() + session.get_overridable_initializers()}
    inputs["lengths"] = np.array(trial.case.lengths)
    found = session.run(trial.observed, {n: a for n, a in inputs.items() if n in taken})
    assert_same(dict(zip(trial.observed, found, strict=True)), trial.outputs, 2e-4)
