"""How far back a network can remember, and whether 10 to 15 steps is a limit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import ortho_group

from elman._kinds.train import train
from elman._studies.classics.data import delayed_cue, delayed_stream
from elman._studies.classics.experiment import Check, Experiment, Results, Row, seed_by_seed, within

_DELAYS = (2, 5, 10, 15, 20)
_TASKS = {"stream": (delayed_stream, 1), "cue": (delayed_cue, 4)}  # with the sequences an update
_LEARNERS: dict[str, dict[str, Any]] = {
    "BPTT": {},
    "one-step": {"bptt": 1},
    "readout only": {"freeze": ["W", "R", "bias"]},
    "orthogonal": {"learning_rate": 0.001},
    "LSTM": {"network": "lstm"},
}
_SETTINGS = [
    *(("stream", learner, units) for learner in ("BPTT", "one-step") for units in (8, 32)),
    *(("stream", learner, 32) for learner in ("orthogonal", "readout only")),
    *(("cue", learner, 32) for learner in ("BPTT", "one-step")),
    *(("cue", "LSTM", units) for units in (8, 32)),
]
_UPDATES = 2_000
_ADAM = {"learning_rate": 0.005, "weight_decay": 0, "schedule": "constant", "epochs": 1, "valid": 0}


def _run(seed: int) -> Iterator[Row]:
    for delay in _DELAYS:
        random = np.random.default_rng([seed, delay])
        data = {
            n: (make(_UPDATES * size, delay, random), make(200 * size, delay, random))
            for n, (make, size) in _TASKS.items()
        }
        for task, learner, units in _SETTINGS:
            (inputs, targets), test = data[task]
            width = units**-0.5
            starts = {
                "orthogonal": {"R": ortho_group.rvs(units, random_state=random)},
                "LSTM": {"bias_forget": 1 + random.uniform(-width, width, units)},
            }
            options: dict[str, Any] = _ADAM | _LEARNERS[learner]
            model = train(
                inputs,
                targets=targets,
                readout="sigmoid",
                hidden=units,
                initial_range=width,
                initial_weights=starts.get(learner),
                batch_size=_TASKS[task][1],
                seed=seed,
                threads=1,
                progress=False,
                **options,
            )
            accuracy = model.evaluate(*test)["accuracy"]
            yield {"setting": f"{task}, {learner}, {units}", "delay": delay, "accuracy": accuracy}


def _mean(results: Results, setting: str, delay: int) -> float:
    return float(results.of(setting, delay=delay)["accuracy"].mean())


def _checks(results: Results) -> Iterator[Check]:
    def check(setting: str, delay: int, **limits: float) -> Check:
        claim = f"{setting} units: mean accuracy at a delay of {delay}"
        control = "chance is 0.5"
        if setting.startswith("stream"):
            control += f"; readout only {_mean(results, 'stream, readout only, 32', delay):.3f}"
        return within(claim, _mean(results, setting, delay), control, **limits)

    yield check("stream, BPTT, 8", 5, least=0.95)
    yield check("stream, BPTT, 32", 10, least=0.95)
    lead = _mean(results, "stream, BPTT, 32", 10) - _mean(results, "stream, BPTT, 8", 10)
    claim = "stream, BPTT: the lead of 32 units over 8 at a delay of 10"
    yield within(claim, lead, "0 if size does not matter", least=0.05)
    for units in (8, 32):
        yield check(f"stream, one-step, {units}", 10, most=0.65)
    for learner in ("BPTT, 32", "LSTM, 8", "LSTM, 32"):
        yield check(f"cue, {learner}", 20, least=0.9)
    yield check("stream, orthogonal, 32", 20, least=0.95)


def _remarks(results: Results) -> list[str]:
    def span(setting: str) -> int:
        return max((d for d in _DELAYS if _mean(results, setting, d) >= 0.9), default=0)

    settings = dict.fromkeys(results["setting"].tolist())
    spans = "; ".join(f"{setting}: {span(setting)}" for setting in settings)
    return [
        "The claim under test is that memory ends at 10 to 15 steps, whatever the size. The checks "
        "above are for its failure: size, rule, task and the first weights should each move the "
        "span.",
        f"The longest delay tried at which mean accuracy is 0.9 or more: {spans}.",
        "In `stream` the network repeats each bit after the delay. In `cue` it holds one bit "
        "through distractors. `orthogonal` is BPTT from an orthogonal recurrent matrix.",
    ]


def _draw(results: Results, figure: Figure) -> None:
    figure.set_size_inches(10, 4.6)
    for place, task in enumerate(_TASKS, 1):
        axes = figure.add_subplot(1, 2, place, title=task, xlabel="Delay, in steps", xticks=_DELAYS)
        for _, learner, units in (each for each in _SETTINGS if each[0] == task):
            means = [_mean(results, f"{task}, {learner}, {units}", delay) for delay in _DELAYS]
            style, colour = "o-" if units == 32 else "s--", f"C{list(_LEARNERS).index(learner)}"
            axes.plot(_DELAYS, means, style, color=colour, label=f"{learner}, {units} units")
        axes.axhline(0.5, color="grey", linestyle=":")
        axes.set(ylim=(0.45, 1.03), ylabel="Mean accuracy")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)


EXPERIMENT = Experiment("Memory span", 10, seed_by_seed(_run), _checks, _remarks, _draw)
