"""How threads share a batch.

Each runs all routines but the last on its own examples. The leader, rank 0, waits for the others,
adds their results to its own in order of rank, and runs the last routine alone: the update.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from elman._compiler.backends.native.emit.llvm import I64, VOID, Function, Pointer, Value, Variable
from elman._compiler.backends.native.emit.scope import Scope
from elman._compiler.backends.native.frame import TeamWord

# Waits are short, so spinning beats sleeping, unless the awaited thread needs this very core.
_SPINS_BEFORE_GIVING_WAY = 2000


@contextmanager
def share_batch(
    scope: Scope,
    summed: Sequence[str],
    update: Function,
    address: Value,
    rank: Value,
    number: Value,
) -> Iterator[None]:
    """Surrounds a thread's work on a batch. `number` counts those since the counters were zero."""
    function, team = scope.function, Pointer(address.cast("inttoptr", "ptr"), I64)
    size = (team + TeamWord.SIZE).load()
    _wait(function, team, TeamWord.UPDATES_DONE, number)
    yield
    with function.when(rank.compare("!=", 0)):
        function.emit(I64, f"atomicrmw add {(team + TeamWord.SHARES_DONE).address}, i64 1 release")
    with function.when(rank.compare("==", 0)):
        _wait(function, team, TeamWord.SHARES_DONE, (number + 1) * (size - 1))
        with function.loop(1, size) as other:
            theirs = replace(scope, frame=(team + TeamWord.FRAMES + other).follow(I64))
            add_up(summed, scope, theirs)
        function.call(update, scope.frame.address)
        done = team + TeamWord.UPDATES_DONE
        function.emit(VOID, f"store atomic {number + 1}, {done.address} release, align 8")


def _wait(function: Function, team: Pointer, counter: TeamWord, least: Value) -> None:
    def is_behind() -> Value:
        text = f"load atomic i64, {(team + counter).address} acquire, align 8"
        return function.emit(I64, text).compare("<", least)

    spins = Variable(function.integer(0))
    with function.repeat(is_behind):
        spins.set(spins.get() + 1)
        with function.when(spins.get().compare(">", _SPINS_BEFORE_GIVING_WAY)):
            give_way = (team + TeamWord.GIVE_WAY).follow(I64).address
            function.emit(VOID, f"call void {give_way.name}()")


def add_up(names: Sequence[str], into: Scope, source: Scope, clears: bool = False) -> None:
    """Adds one frame's buffers to another's. A last vector may run into the slack."""
    for name in names:
        size, own, theirs = into.plan.buffers[name].row_size, into.base(name), source.base(name)
        width = into.plan.vectors.width(size)
        with into.function.loop(0, size, width) as at:
            added = (theirs + at).load(width)
            (own + at).store((own + at).load(width) + added)
            if clears:
                (theirs + at).store(added.like(0))
