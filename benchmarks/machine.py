"""The processor: its name, its peak, and keeping a process to part of it."""

import ctypes
import os
import platform
import re
import subprocess
from dataclasses import replace
from pathlib import Path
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


def confine_jax_products() -> None:
    """After `confine` to AVX2, makes JAX's products take the kernels that such a processor gets.

    They come from YNNPACK, which asks the processor itself and ignores XLA's flag. It has no
    switch, so this clears the later extensions in the word where it keeps the answer.
    """
    if os.environ.get("XLA_FLAGS") != WITHOUT_AVX512["XLA_FLAGS"]:
        return
    import jax  # noqa: F401  (which loads the library)

    maps = Path("/proc/self/maps").read_text().splitlines()
    first = next(line for line in maps if line.endswith("libjax_common.so"))
    listing = ["nm", "--demangle", "--no-sort", first.split()[-1]]
    with subprocess.Popen(listing, stdout=subprocess.PIPE, text=True) as symbols:
        listed = "".join(line for line in symbols.stdout if "ynn::get_supported" in line)

    def address(name: str) -> int:
        offset = re.findall(rf"^(\w+) \w {re.escape(name)}$", listed, re.MULTILINE)[0]
        return int(first.partition("-")[0], 16) + int(offset, 16)

    ctypes.CFUNCTYPE(ctypes.c_uint64)(address("ynn::get_supported_arch_flags()"))()
    flags = ctypes.c_uint64.from_address(address("ynn::get_supported_arch_flags()::flags"))
    flags.value &= 0x7F  # SSE2 to AVX2, and FMA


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
