"""Threads that run one job each, in lockstep. `emit/team.py` emits their synchronisation."""

import ctypes
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from elman._compiler.backends.native.frame import TeamWord
from elman._compiler.backends.native.job import Job


class Team:
    """A thread per job, led by the calling thread. A job is one thread's share of each batch."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self._words = np.zeros(TeamWord.FRAMES + len(jobs), np.int64)
        self._words[TeamWord.SIZE], self._words[TeamWord.GIVE_WAY] = len(jobs), _give_way()
        self._words[TeamWord.FRAMES :] = [job.workspace.address for job in jobs]
        self._address = self._words.ctypes.data

    def run(self, first: int, stop: int) -> None:
        self._words[TeamWord.UPDATES_DONE] = self._words[TeamWord.SHARES_DONE] = 0
        leader, *helpers = self.jobs
        if not helpers:
            leader.run(first, stop, self._address, 0)
            return
        with ThreadPoolExecutor(len(helpers)) as pool:
            try:
                running = [
                    pool.submit(job.run, first, stop, self._address, rank)
                    for rank, job in enumerate(helpers, 1)
                ]
                leader.run(first, stop, self._address, 0)
            finally:  # after Ctrl-C, helpers may be waiting for a leader that never started
                self._words[TeamWord.UPDATES_DONE] = np.iinfo(np.int64).max
        for helper in running:
            helper.result()


@cache
def _give_way() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0
