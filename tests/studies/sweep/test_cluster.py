"""Sweeps on a Dask cluster of real processes on loopback, whose workers come and go."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

import elman
from support import command, lexicon, wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

SEEDS = 4
LINE = ["sweep", "words.txt", "-o", "out", "--hidden", 4, "--epochs", 3, "--seeds", SEEDS, "-q"]

# What a process runs before Dask starts in it.
NO_ELMAN = "sys.modules['elman'] = None"
NO_LLVMLITE = "sys.modules['llvmlite'] = None"
OTHER_ELMAN = "sys.path.insert(0, '../other')"
# This worker finishes one trial. It then says that it has begun the next, and stays in it.
STALLS = """
import threading
from elman._studies.sweep import trial

def run_once(*arguments, run=trial.run, done=[]):
    if done:
        open("stalled", "w").close()
        threading.Event().wait()
    done.append(True)
    return run(*arguments)

trial.run = run_once
"""


class Machines:
    """Starts a scheduler, workers and a sweep. Only the sweep runs beside its data."""

    def __init__(self, stack):
        self._stack = stack

    def scheduler(self, prelude=""):
        flags = ["--port", "0", "--scheduler-file", "scheduler.json"]
        process = self._dask("scheduler", prelude, flags)
        client = Client(scheduler_file="remote/scheduler.json", set_as_default=False, timeout=90)
        self.client = self._stack.enter_context(client)
        self.address = client.scheduler.address
        return process

    def worker(self, prelude=""):
        return self._dask("worker", prelude, [self.address, "--nthreads", "1", "--no-nanny"])

    def worker_address(self):
        wait_for(self.client.nthreads)
        (address,) = self.client.nthreads()
        return address

    def task_states(self):
        def states(dask_scheduler):
            return [task.state for task in dask_scheduler.tasks.values()]

        return self.client.run_on_scheduler(states)

    def await_poll(self):
        """Returns once another client has asked the scheduler for its workers."""

        def watch(dask_scheduler):
            def answer(**arguments):
                Path("polled").touch()
                return dask_scheduler.get_ncores(**arguments)

            dask_scheduler.handlers["ncores"] = answer

        self.client.run_on_scheduler(watch)
        Path("remote/polled").unlink(missing_ok=True)
        wait_for(Path("remote/polled").exists)

    def sweep(self):
        with Path("notes").open("w") as notes:
            return self._start(command(*LINE, "--scheduler", self.address), stderr=notes)

    def _dask(self, role, prelude, flags):
        script = f"import sys\n{prelude}\nfrom distributed.cli.dask_{role} import main\nmain()"
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return self._start([sys.executable, "-c", script, *flags, *loopback], cwd="remote")

    def _start(self, arguments, **options):
        process = self._stack.enter_context(subprocess.Popen(arguments, **options))
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def machines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("remote").mkdir()
    Path("words.txt").write_text("\n".join(lexicon(60)))
    shutil.copytree(Path(elman.__file__).parent, "other/elman")
    with Path("other/elman/_training/fit.py").open("a") as source:
        source.write("# changed\n")
    with ExitStack() as stack:
        yield Machines(stack)


def notes():
    text = Path("notes").read_text()
    assert "Traceback" not in text, text
    return text


def models_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("trials/*.safetensors")}


@pytest.mark.slow
@pytest.mark.parametrize("departures", [["SIGTERM"], ["retire", "SIGKILL", "SIGTERM"]])
def test_a_sweep_waits_for_workers_and_outlives_them(machines, departures):
    def retire(dask_worker):
        dask_worker.loop.add_callback(dask_worker.close_gracefully)

    machines.scheduler()
    sweep = machines.sweep()
    wait_for(lambda: "no workers yet" in notes())
    for count, departure in enumerate(departures, 1):
        worker = machines.worker(STALLS)
        wait_for(Path("remote/stalled").exists)
        machines.await_poll()  # or the worker might come and go unseen
        if departure == "retire":  # as `--lifetime` does
            machines.client.run(retire)
        else:
            worker.send_signal(getattr(signal, departure))
        wait_for(lambda count=count: notes().count("no workers left") == count)
        worker.kill()
        Path("remote/stalled").unlink()
    machines.worker()
    assert sweep.wait(120) == 0, notes()
    elman.sweep("words.txt", "local", hidden=4, epochs=3, seeds=SEEDS, jobs=1)
    assert models_in("out") == models_in("local") and len(models_in("out")) == SEEDS


@pytest.mark.parametrize(
    ("role", "prelude", "fault"),
    [
        ("worker", NO_ELMAN, "elman"),
        pytest.param("worker", NO_LLVMLITE, "llvmlite", marks=pytest.mark.slow),
        pytest.param("worker", OTHER_ELMAN, "it has elman", marks=pytest.mark.slow),
        pytest.param("scheduler", NO_ELMAN, "elman", marks=pytest.mark.slow),
        pytest.param("scheduler", OTHER_ELMAN, "it has elman", marks=pytest.mark.slow),
    ],
)
def test_packages_are_checked_before_the_first_trial(machines, role, prelude, fault):
    machines.scheduler(prelude if role == "scheduler" else "")
    address = machines.address
    if role == "worker":
        machines.worker(prelude)
        address = machines.worker_address()
    message = f"The {role} at {address} cannot run this sweep: .*{fault}.* Install elman"
    with pytest.raises(elman.ElmanError, match=message):
        elman.sweep("words.txt", "out", network="kneser-ney", scheduler=machines.client)
    assert machines.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) == 0


@pytest.mark.slow
@pytest.mark.parametrize("prelude", [NO_ELMAN, OTHER_ELMAN])
def test_a_worker_that_joins_later_is_checked_too(machines, prelude):
    machines.scheduler()
    sweep = machines.sweep()
    wait_for(lambda: len(machines.task_states()) > SEEDS)
    sweep.send_signal(signal.SIGSTOP)  # so the worker gets trials before it can be checked
    machines.worker(prelude)
    address = machines.worker_address()
    wait_for(lambda: machines.task_states().count("erred") == SEEDS)
    sweep.send_signal(signal.SIGCONT)
    assert sweep.wait(120) == 1 and f"The worker at {address} cannot run" in notes()
    assert not list(Path("out/trials").iterdir())


@pytest.mark.slow
def test_results_that_leave_with_their_worker_are_made_again(machines):
    machines.scheduler()
    sweep = machines.sweep()
    wait_for(lambda: len(machines.task_states()) > SEEDS)
    sweep.send_signal(signal.SIGSTOP)  # so it hears of the results only once they are gone
    worker = machines.worker()
    wait_for(lambda: machines.task_states().count("memory") > SEEDS)
    worker.terminate()
    wait_for(lambda: not machines.client.nthreads())
    sweep.send_signal(signal.SIGCONT)
    machines.worker()
    assert sweep.wait(120) == 0, notes()
    assert len(models_in("out")) == SEEDS


@pytest.mark.slow
def test_a_lost_scheduler_is_named(machines):
    scheduler = machines.scheduler()
    machines.client.close()
    machines.worker(STALLS)
    sweep = machines.sweep()
    wait_for(lambda: Path("remote/stalled").exists() and any(Path("out/trials").glob("*.json")))
    scheduler.kill()
    assert sweep.wait(120) == 1 and f"Lost the scheduler at {machines.address}" in notes()
    assert len(models_in("out")) == 1 and Path("out/results.csv").exists()


def test_an_unreachable_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("elman._studies.workers.cluster._SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(elman.ElmanError, match="Cannot reach a Dask scheduler"):
            elman.sweep(lexicon(60), tmp_path, network="kneser-ney", scheduler=address)


@pytest.mark.slow
def test_a_sweep_over_arrays_equals_a_local_one(machines):
    inputs = [np.sin(np.arange(steps) + steps) for steps in range(3, 15)]
    study = {"targets": [x[0] > 0 for x in inputs], "hidden": 3, "epochs": 2, "folds": 2}
    machines.scheduler(), machines.worker(), machines.worker_address()
    elman.sweep(inputs, "out", scheduler=machines.client, **study)
    elman.sweep(inputs, "local", jobs=1, **study)
    assert models_in("out") == models_in("local") and len(models_in("out")) == 2
