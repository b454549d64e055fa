"""Running a network one step at a time, in each of its forms, beside the interpreter."""

import json
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest

from unusual_networks import static_sizes

WARNINGS = [f"-W{n}" for n in ("all", "extra", "pedantic", "shadow", "conversion", "error")]
WARNINGS += ["-Wdouble-promotion"]
SANITISED = ["gcc", "-std=c99", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SHOW = """#include <stdio.h>
static void show(const float *x, int n) { while (n--) printf("%.9g ", (double)*x++); }
"""


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def in_node(script, folder):
    """What a module prints."""
    require("node")
    (folder / "main.mjs").write_text(script, "utf-8")
    return subprocess.check_output(["node", folder / "main.mjs"], encoding="utf-8")


class Steps:
    """The `inputs` of each step, the outputs that are `expected`, and a way to `export`."""

    def __init__(self, inputs, expected, export, source=""):
        self.inputs, self.expected, self.export, self.source = inputs, expected, export, source

    def check(self, found, runs=2):
        """`found` has every output of every step, for so many runs through the sequence."""
        expected = [np.ravel(v) for outputs in self.expected * runs for v in outputs.values()]
        expected = np.concatenate(expected)
        scale = max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * scale, err_msg=self.source)

    def check_stepper(self, stepper):
        found = []
        for _ in range(2):
            found += [np.ravel(v) for each in self.inputs for v in stepper(**each).values()]
            stepper.reset()
        self.check(np.concatenate(found))

    def check_stateful_onnx(self, path):
        session = onnxruntime.InferenceSession(path)
        first = json.loads(session.get_modelmeta().custom_metadata_map["state"])
        names = [each.name for each in session.get_outputs()]
        taken = [*session.get_inputs(), *session.get_overridable_initializers()]
        state, found = first, []
        for inputs in self.inputs:
            given = {**inputs, **state}
            feed = {
                each.name: np.array(
                    given[each.name], np.int64 if "int" in each.type else np.float32
                ).reshape(each.shape)
                for each in taken
            }
            outputs = dict(zip(names, session.run(None, feed), strict=True))
            state = {name: outputs[name.removesuffix("_in") + "_out"] for name in first}
            found += [outputs[name].ravel() for name in self.expected[0]]
        self.check(np.concatenate(found), runs=1)

    def c_function(self, stem):
        """It runs the sequence twice, and prints each output."""
        lines = [f"{stem}_state state;", "for (int n = 0; n < 2; n++) {", f"{stem}_reset(&state);"]
        for inputs in self.inputs:
            arguments, after = ["&state"], []
            for values in inputs.values():
                arguments.append(f"a{len(lines)}")
                listed = ", ".join(f"{value:.9e}f" for value in np.ravel(values))
                lines.append(f"const float {arguments[-1]}[] = {{{listed}}};")
            for values in self.expected[0].values():
                arguments.append(f"a{len(lines)}")
                lines.append(f"float {arguments[-1]}[{values.size}];")
                after.append(f"show({arguments[-1]}, {values.size});")
            lines += [f"{stem}_step({', '.join(arguments)});", *after]
        return "\n".join([f"static void run_{stem}(void) {{", *lines, "} putchar(10); }"])


class Example(Steps):
    """One sequence of a network, with the interpreter's outputs if it ended at each step."""

    def __init__(self, network, arrays, observe=None):
        program = network.program
        tensors = program.tensors
        slots = {
            n: t.axes.index(program.time) for n, t in tensors.items() if program.time in t.axes
        }
        self.network = network
        weights = {name: values for name, values in arrays.items() if name not in slots}
        observe = observe or list(network.run(arrays, backend="reference"))
        size = static_sizes(network, arrays)
        self.options = {"weights": weights, "observe": observe, "size": size}
        self.stepper = network.stepper(**self.options)

        def at_step(step, name, values):
            places = {program.time: step, program.batch: 0}
            return values[*(places.get(axis, slice(None)) for axis in tensors[name].axes), ...]

        inputs, expected = [], []
        for step in range(next(arrays[n].shape[slots[n]] for n in arrays if n in slots)):
            so_far = {n: arrays[n].take(range(step + 1), slots[n]) for n in arrays if n in slots}
            found = network.run(so_far | weights, observe, backend="reference")
            inputs.append({n: at_step(step, n, arrays[n]) for n in self.stepper._inputs})
            expected.append({n: at_step(step, n, values) for n, values in found.items()})
        super().__init__(
            inputs, expected, lambda path: network.export(path, **self.options), network.source
        )


def check_in_c(examples, folder, compiler):
    require(compiler[0])
    stems = [f"net{number}" for number in range(len(examples))]
    parts = [SHOW]
    for stem, example in zip(stems, examples, strict=True):
        example.export(folder / f"{stem}.h")
        parts += [f'#include "{stem}.h"', example.c_function(stem)]
    parts += ["int main(void) {", *(f"run_{stem}();" for stem in stems), "return 0; }\n"]
    (folder / "main.c").write_text("\n".join(parts))
    command = [*compiler, *WARNINGS, "main.c", "-o", "main", "-lm"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert not built.returncode, built.stderr[:3000]
    lines = subprocess.check_output([folder / "main"], text=True).splitlines()
    for line, example in zip(lines, examples, strict=True):
        example.check(np.array(line.split(), float))


def check_in_javascript(examples, folder):
    script = []
    for number, example in enumerate(examples):
        example.export(folder / f"net{number}.mjs")
        inputs = json.dumps([{n: v.tolist() for n, v in each.items()} for each in example.inputs])
        script.append(f"""{{
            const net = (await import("./net{number}.mjs")).create();
            const flat = (y) => {json.dumps(list(example.expected[0]))}.flatMap((n) => [...y[n]]);
            const run = () => {inputs}.flatMap((x) => flat(net.step(x)));
            const first = run();
            net.reset();
            console.log([...first, ...run()].join(" "));
        }}""")
    lines = in_node("\n".join(script), folder).splitlines()
    for line, example in zip(lines, examples, strict=True):
        example.check(np.array(line.split(), float))
