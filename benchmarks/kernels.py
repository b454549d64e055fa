"""Where a row's time goes, kernel by kernel, from the processor's time-stamp counter.

python benchmarks/kernels.py 'LSTM 256 32'
"""

import argparse
from functools import partial
from time import perf_counter

import numpy as np

import learners
import machine
import own_loss
import with_elman
from elman._compiler.backends.native.emit import routine
from elman._compiler.backends.native.emit.llvm import I64, Function, Pointer
from workloads import WORKS, Problem

TICKS = np.zeros(1000, np.int64)
LABELS: dict[str, str] = {}  # by the name of the kernel's function
emit_kernel, call = routine.kernel_function, Function.call


def labelled_kernel(module, plan, kernel):
    function = emit_kernel(module, plan, kernel)
    form = "product" if kernel.products else kernel.statements[0].form
    targets = dict.fromkeys(statement.equation.target.tensor for statement in kernel.statements)
    LABELS[function.name] = f"{form}: {', '.join(targets)}"
    return function


def counted_call(function, callee, *arguments):
    if callee.name not in LABELS:
        return call(function, callee, *arguments)
    start = function.integer(TICKS.ctypes.data).cast("inttoptr", "ptr")
    counter = Pointer(start, I64) + list(LABELS).index(callee.name)
    before = function.call_external(I64, "llvm.readcyclecounter")
    call(function, callee, *arguments)
    after = function.call_external(I64, "llvm.readcyclecounter")
    return counter.store(counter.load() + (after - before))


def prepared(text, precision):
    """The row whose name has this text: its name, one run of it, and that run's batches."""
    if text.endswith(".csv"):
        arrays, lengths = learners.arrays_of(text)
        return "Q-learners", partial(learners.trainer(lengths).step, arrays, lengths), 1
    for work in (work for work in own_loss.WORKS if text in work.name):
        return work.name, partial(work.trainer(precision).step, work.arrays()), 1
    work = next(work for work in WORKS if text in f"{work.name} {work.shape}")
    problem = Problem(work, precision=precision)
    (run,) = with_elman.forms(problem)
    return f"{problem.work.name}, {problem.work.shape}", partial(run, problem.count), problem.count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", help="a part of its name, or the trials of learners.py")
    parser.add_argument("--avx2", action="store_true", help="use nothing beyond AVX2")
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    machine.confine(1, options.avx2)
    routine.kernel_function, Function.call = labelled_kernel, counted_call
    name, run, count = prepared(options.row, options.precision)
    runs = []
    for _ in range(2 if "English" in name else 15):
        TICKS[:], began = 0, perf_counter()
        run()
        runs.append((perf_counter() - began, TICKS.tolist()))
    seconds, ticks = min(runs)
    in_kernels = sum(ticks) / machine.ticks_per_second() / seconds
    print(f"{name}: {seconds / count * 1e6:,.2f} µs a batch, {in_kernels:.0%} of it in kernels")
    for count, label in zip(ticks, LABELS.values(), strict=False):
        if count > sum(ticks) / 300:
            print(f"{count / sum(ticks):6.1%}  {label[:110]}")


if __name__ == "__main__":
    main()
