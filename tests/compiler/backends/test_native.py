"""The native back end itself: its functions, its targets, its cache and its guards."""

import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import elman
from elman._compiler.backends.native import cache, jit, target
from elman._compiler.backends.native.emit.driver import emit_module
from elman._compiler.backends.native.job import Batches, Job
from elman._compiler.backends.native.plan.lower import Routine, lower
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.language.ir import FUNCTIONS
from elman._compiler.runtime.arguments import check_arguments
from elman._kinds.task.task import NEXT, SEEN
from support import HEADER, WORDS, assert_same, random_arrays, with_loss

EXACT = {
    "tanh": np.tanh,
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.logaddexp(x, 0),
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
}


def assert_functions_are_accurate(dtype):
    network = elman.Network(
        "axis n; input x[n];" + "".join(f"let {f}_x[i] = {f}(x[i]);" for f in FUNCTIONS)
    )
    limits = np.finfo(dtype)
    magnitudes = np.concatenate(
        [
            np.linspace(0, 30, 5001),
            np.geomspace(limits.tiny * 8, limits.max / 8, 5000, dtype=np.longdouble),
        ]
    )
    x = np.concatenate([magnitudes, -magnitudes, [np.inf, -np.inf, np.nan]]).astype(dtype)
    values = network.run({"x": x})
    for name, function in EXACT.items():
        with np.errstate(all="ignore"):
            exact = function(x.astype(np.longdouble)).astype(dtype)
        np.testing.assert_allclose(
            values[f"{name}_x"], exact, rtol=4 * limits.eps, atol=2 * limits.tiny, err_msg=name
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions(dtype):
    assert_functions_are_accurate(dtype)


def test_a_store_never_spills_into_the_next_row():
    """With a last axis of size 1, the one before it has stride 1 too, but no padding."""
    network = elman.Network(
        "axis time: time; axis n; axis one; input x[time, n]; "
        "input u[one, n]; input v[one, n]; input w[one, n];"
        "let y[time, i, j] = 0;"
        "let y[t, i, j] = y[t + 1, i, j] + x[t, i] * u[j, i] + v[j, i] * w[j, i];"
    )
    arrays = random_arrays(network, time=3, n=9, one=1)
    assert_same(network.run(arrays), network.run(arrays, backend="reference"))


def test_an_empty_sum_is_zero():
    network = elman.Network(
        "axis n; input x[n]; let e[i] = exp(x[i]); let y = 5 + max[i](x[i]) + sum[i in "
        "1..n](e[i] * e[i]);"
    )
    assert network.run({"x": [2]})["y"] == 7


def test_a_maximum_keeps_nan():
    network = elman.Network("axis n; input x[n]; let y = max[i](x[i]);")
    for position in (0, 7, 18):
        assert np.isnan(network.run({"x": np.where(np.arange(19) == position, np.nan, -1)})["y"])


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="runs x86-64 code")
@pytest.mark.parametrize(("cpu", "vector_bytes"), [("x86-64", 16), ("x86-64-v3", 32)])
def test_narrower_x86_targets(monkeypatch, model, cpu, vector_bytes):
    host = target.host()
    if vector_bytes > host.vector_bytes:
        pytest.skip("this processor lacks AVX2")
    monkeypatch.setattr(
        target, "host", lambda: target.Target(host.triple, cpu, "", vector_bytes, 16)
    )
    network, lengths = with_loss("lstm"), [4, 1, 3, 4, 2, 4, 4]
    for dtype, tolerance in ((np.float64, 1e-10), (np.float32, 1e-4)):
        arrays = random_arrays(network, scale=0.2, dtype=dtype, time=4, batch=7, feature=3, unit=33)
        expected = network.gradients(arrays, lengths=lengths, backend="reference")
        assert_same(network.gradients(arrays, lengths=lengths), expected, tolerance)
        assert_functions_are_accurate(dtype)
    trained = elman.train(WORDS, hidden=12, epochs=40, dropout=0)
    assert_same(trained.weights, model.weights, 1e-2)


@pytest.mark.parametrize("itemsize", [4, 8])
def test_compiles_for_aarch64_with_no_outside_calls(itemsize):
    arm = target.Target("aarch64-unknown-linux-gnu", "generic", "+neon", 16, 32)
    program, sizes = with_loss("lstm").program, {"feature": 5, "unit": 33}
    derived = differentiate(program, sizes, "loss", program.named("param"))
    routine = Routine(derived.program, tuple(derived.gradients.values()))
    code = jit.compile_object(
        emit_module(lower([routine], sizes, target.Vectors(arm, itemsize)), None), arm
    )
    assert code[:4] == b"\x7fELF"
    assert int.from_bytes(code[18:20], "little") == 183  # EM_AARCH64
    assert not re.search(rb"(memset|memcpy|expf?|tanhf?|fmaf?)\0", code)


def test_denormals_are_flushed_inside_and_only_inside():
    tiny = float(np.finfo(np.float64).tiny)
    assert elman.Network("input x; let y = x / 4;").run({"x": tiny})["y"] == 0
    assert tiny / 4 > 0


def test_one_network_serves_many_threads():
    network = elman.Network.load("elman")
    inputs = [
        random_arrays(network, seed, time=50, batch=3, feature=4, unit=9) for seed in range(8)
    ]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(network.run, inputs))
    for arrays, result in zip(inputs, results, strict=True):
        assert_same(result, network.run(arrays, backend="reference"))


class TestCache:
    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.setenv("ELMAN_CACHE_DIR", str(tmp_path / "cache"))
        return tmp_path / "cache"

    def test_an_entry_is_built_once(self):
        assert cache.cached("key", lambda: b"first") == b"first"
        assert cache.cached("key", lambda: b"second") == b"first"
        assert cache.cached("other", lambda: b"third") == b"third"

    @pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-1] + b"?"])
    def test_damage_is_repaired(self, folder, damage):
        cache.cached("key", lambda: b"first")
        (entry,) = folder.glob("*.bin")
        entry.write_bytes(damage(entry.read_bytes()))
        assert cache.cached("key", lambda: b"second") == b"second"
        assert cache.cached("key", lambda: b"third") == b"second"

    def test_an_unwritable_cache_costs_only_time(self, folder):
        folder.write_text("a file where the folder should be")
        assert elman.Network("input x; let y = x + 41.5;").run({"x": 0.5})["y"] == 42


@pytest.mark.parametrize(
    ("symbol", "length", "example"), [(99, 2, 0), (-1, 2, 0), (1, 9, 0), (1, 0, 0), (1, 2, 1)]
)
def test_nothing_out_of_range_reaches_native_code(model, symbol, length, example):
    executable = model.trained.task.compiled(model.trained.task.error).executable
    lengths = np.array([length])
    batches = Batches(np.array([example]), np.array([0, 1]), np.array([0]), lengths, lengths)
    feeds = {SEEN: np.full(10, symbol), NEXT: np.ones(10, int)}
    with pytest.raises(ValueError, match=r"outside|do not fit"):
        Job(executable, executable.workspace(4, 1), batches, feeds)


def test_compiled_code_can_be_collected_as_part_of_a_cycle():
    script = """if True:
        import gc
        from elman._compiler.backends.native import jit, target
        code = jit.compile_object("define void @run() { ret void }", target.host())
        for _ in range(20):
            library = jit.Library(code, target.host())
            library.itself = library
            gc.collect()
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("rank", [2, 21])
def test_low_rank_products_equal_the_interpreter(rank):
    network = elman.Network(f"""{HEADER} axis rank;
        param U[unit, rank]; param V[unit, rank]; param W[unit, feature];
        let R[h, k] = sum[r](U[h, r] * V[k, r]);
        let latent[t, b, r] = sum[k](V[k, r] * s[t - 1, b, k]);
        let s[-1, b, h] = 0;
        let s[t in 0..time, b, h] = tanh(sum[i](W[h, i] * X[t, b, i])
            + sum[k](R[h, k] * s[t - 1, b, k]) + sum[r](U[h, r] * latent[t, b, r]));
        let loss = sum[t, b, h](s[t, b, h] ^ 2);
    """)
    arrays = random_arrays(network, scale=0.1, time=3, batch=5, feature=2, unit=70, rank=rank)
    assert_same(network.gradients(arrays), network.gradients(arrays, backend="reference"))
    bound = network.runtime.gradients(
        "loss", None, None, check_arguments(network.program, arrays, None)
    )
    statements = (s for kernel in bound.executable.plan.kernels for s in kernel.statements)
    forms = {s.equation.target.tensor: s.form for s in statements}
    assert (forms["R"], forms["latent"]) == (("product" if rank > 4 else "pointwise",) * 2)
