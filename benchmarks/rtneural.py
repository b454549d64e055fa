"""An exported header beside RTNeural, a sample at a time: one input, a cell, and one output.

python benchmarks/rtneural.py RTNEURAL INCLUDE [MARCH]

RTNEURAL is a checkout of RTNeural, and INCLUDE a folder that has `xsimd` and `eigen3`.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from string import Template
from tempfile import TemporaryDirectory

import numpy as np
import torch

import elman
import machine

UNITS = (8, 12, 16, 24, 32, 48, 64)
ROUNDS = 5
ALIGNMENTS = {"Eigen": 32, "xsimd": 64}  # the widest that each back end takes
READOUT = """param V[unit]; param offset;
    let y[t, b] = sum[h](V[h] * Y[t, b, h]) + offset;"""

OURS = """
#include "net.h"
static net_state state;
static void load() {}
static void reset() { net_reset(&state); }
static inline float step(const float *x) { float y; net_step(&state, x, &y); return y; }
"""
# Its models with sizes that are known when compiling are its fastest.
THEIRS = Template("""
#define RTNEURAL_USE_$backend 1
#define RTNEURAL_DEFAULT_ALIGNMENT $alignment
#include <RTNeural/RTNeural.h>
#include <fstream>
using namespace RTNeural;
static ModelT<float, 1, 1, ${cell}LayerT<float, 1, $units>, DenseT<float, $units, 1>> model;
static void load() {
    nlohmann::json weights;
    std::ifstream("weights.json") >> weights;
    torch_helpers::load$cell<float>(weights, "cell.", model.get<0>());
    torch_helpers::loadDense<float>(weights, "readout.", model.get<1>());
}
static void reset() { model.reset(); }
static inline float step(const float *x) { return model.forward(x); }
""")
MAIN = """
#include <chrono>
#include <cmath>
#include <cstdio>
enum { SAMPLES = 48000 };
alignas(64) static float x[SAMPLES][16], y[SAMPLES];
int main() {
    load();
    for (int n = 0; n < SAMPLES; n++) x[n][0] = std::sin(0.1f * n);
    double best = INFINITY;
    for (int round = 0; round < 10; round++) {
        reset();
        auto began = std::chrono::steady_clock::now();
        for (int n = 0; n < SAMPLES; n++) y[n] = step(x[n]);
        std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - began;
        best = std::fmin(best, taken.count() / SAMPLES);
    }
    std::printf("%f", best);
    for (int n = 0; n < 100; n++) std::printf(" %.9g", y[n]);
}
"""


def compared(cell, units, folder, flags):
    """The nanoseconds that each takes for a sample, once its outputs agree with PyTorch's."""
    layers = {"cell": getattr(torch.nn, cell)(1, units), "readout": torch.nn.Linear(units, 1)}
    state = torch.nn.ModuleDict(layers).state_dict()
    (folder / "weights.json").write_text(json.dumps({n: v.tolist() for n, v in state.items()}))
    recurrent = elman.from_torch(layers["cell"])
    readout = {"V": state["readout.weight"][0].numpy(), "offset": state["readout.bias"][0].numpy()}
    network = elman.Network(recurrent.source + READOUT)
    network.export(folder / "net.h", {**recurrent.weights, **readout}, "y")
    signal = torch.sin(0.1 * torch.arange(100.0))[:, None]
    expected = layers["readout"](layers["cell"](signal)[0]).detach().ravel()

    sources = {"elman": OURS}
    for name, alignment in ALIGNMENTS.items():
        settings = {"backend": name.upper(), "alignment": alignment}
        sources[name] = THEIRS.substitute(settings, cell=cell, units=units)
    for name, source in sources.items():
        (folder / "main.cpp").write_text(source + MAIN)
        subprocess.run(["g++", *flags, "main.cpp", "-o", name], cwd=folder, check=True)
    times = dict.fromkeys(sources, np.inf)
    for name in [*sources] * ROUNDS:
        taken, *outputs = np.float64(subprocess.check_output([folder / name], cwd=folder).split())
        np.testing.assert_allclose(outputs, expected, atol=1e-4)
        times[name] = min(times[name], taken)
    return times


def main(rtneural, include, march="native"):
    machine.confine(1, avx2=False)
    torch.manual_seed(0)
    flags = ["-std=c++17", "-O3", f"-march={march}", "-DNDEBUG"]
    flags += [f"-I{Path(each).resolve()}" for each in (rtneural, include, Path(include, "eigen3"))]
    print(f"{machine.description()}, -march={march}. Nanoseconds for each sample:")
    gains = []
    for cell in ("LSTM", "GRU"):
        for units in UNITS:
            with TemporaryDirectory() as folder:
                times = compared(cell, units, Path(folder), flags)
            gains.append(min(times["Eigen"], times["xsimd"]) / times["elman"])
            shown = "  ".join(f"{name} {taken:6.1f}" for name, taken in times.items())
            print(f"{cell:4} {units:3}  {shown}  {gains[-1]:.2f}× as fast", flush=True)
    print(f"Least {min(gains):.2f}× (target: 1); mean {geometric_mean(gains):.2f}× (target: 1.25)")


if __name__ == "__main__":
    main(*sys.argv[1:])
