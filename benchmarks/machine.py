"""The processor: its name, its peak, and keeping a process to part of it."""

import os
import platform
import re
from dataclasses import replace
from time import perf_counter, sleep

import numpy as np

from elman._compiler.backends.native import jit, target
from elman._compiler.backends.native.emit.llvm import I64, PTR, Module, Pointer, Type, Variable

# What stops each peer's libraries at AVX2. ONNX Runtime has no such switch.
WITHOUT_AVX512 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def confine(threads: int, avx2: bool) -> None:
    """Call before importing a peer. JAX sizes its pool by the cores that the process may use."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    if avx2:
        os.environ.update(WITHOUT_AVX512)
        narrow = replace(target.host(), features=_up_to_avx2(), vector_bytes=32, registers=16)
        target.host = lambda: narrow


def _up_to_avx2() -> str:
    features = target.host().features.split(",")
    return ",".join(f"-{f[1:]}" if re.search("avx512|avx10|vnni", f) else f for f in features)


def description() -> str:
    host = target.host()
    return f"{host.cpu}, {8 * host.vector_bytes}-bit vectors, Python {platform.python_version()}"


def peak_gflops() -> float:
    """One core's float32 rate on independent multiply-adds that never leave the registers."""
    host, chains, turns = target.host(), 12, 2_000_000
    module, lanes = Module(8 * host.vector_bytes), host.vector_bytes // 4
    function = module.exported("peak", [PTR, I64])
    memory = Pointer(function.parameters[0], Type("float"))
    *starts, factor = ((memory + n * lanes).load(lanes) for n in range(chains + 1))
    sums = [Variable(start) for start in starts]
    with function.loop(0, function.parameters[1]):
        for total in sums:
            total.set(total.get().fma(factor, factor))
    for n, total in enumerate(sums):
        (memory + n * lanes).store(total.get())
    library, numbers = jit.load(str(module), host), np.full((chains + 1) * lanes, 0.5, np.float32)
    run, seconds = library.function("peak", 2), []
    for _ in range(10):
        began = perf_counter()
        run(numbers.ctypes.data, turns)
        seconds.append(perf_counter() - began)
    return 2 * chains * lanes * turns / min(seconds) / 1e9


def ticks_per_second() -> float:
    """The rate of the time-stamp counter."""
    module, ticks = Module(128), np.zeros(1, np.int64)
    function = module.exported("now", [PTR])
    Pointer(function.parameters[0], I64).store(function.call_external(I64, "llvm.readcyclecounter"))
    library, readings = jit.load(str(module), target.host()), []
    for _ in range(2):
        sleep(0.05)
        library.function("now", 1)(ticks.ctypes.data)
        readings.append((ticks[0], perf_counter()))
    return (readings[1][0] - readings[0][0]) / (readings[1][1] - readings[0][1])
