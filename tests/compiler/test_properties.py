"""What must hold for any legal program: the fuzzer's checks, on fixed seeds."""

import re
from dataclasses import replace
from itertools import count
from random import Random

import pytest

from fuzz import running, training
from fuzz.parsers import PARSERS
from fuzz.shrink import shrink, smaller_cases
from fuzz.trial import NotApplicableError, Trial
from programs import generate, generate_trainable

# A route, a generator, how many programs take it, and how many of those must run and carry state.
PLAN = [
    (running.alone, generate, 30, 22, 16),
    (running.padding, generate, 16, 16, 6),
    (running.naming, generate, 40, 10, 6),
    (running.untaken, generate, 20, 14, 6),
    (running.causality, generate, 30, 15, 10),
    (running.gradients, generate, 36, 28, 12),
    (running.splitting, generate, 16, 12, 8),
    (running.pieces, generate, 30, 10, 4),
    (running.pieces, generate_trainable, 24, 24, 18),
    (running.printed, generate, 20, 20, 12),
    (running.printed_backward, generate, 24, 24, 12),
    (running.native, generate, 20, 20, 12),
    (running.native_gradients, generate, 16, 16, 6),
    (running.native_pieces, generate_trainable, 4, 4, 3),
    (running.simulated, generate, 12, 4, 2),
    (running.to_torch, generate, 30, 24, 12),
    (running.native_module, generate, 8, 6, 2),
    (running.to_onnx, generate, 34, 24, 12),
    (training.words, generate_trainable, 3, 3, 2),
    (training.stream, generate_trainable, 3, 3, 2),
    (training.population, generate, 8, 5, 2),
    (training.predict, generate_trainable, 3, 3, 2),
]
COSTLY = {running.native_gradients, running.printed_backward, running.naming, running.to_onnx}
COSTLY |= {training.population, training.stream, training.words}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("route", "generator", "programs", "least_run", "least_with_state"),
    [pytest.param(*row, marks=[pytest.mark.slow] * (row[0] in COSTLY)) for row in PLAN],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_one_answer(route, generator, programs, least_run, least_with_state):
    if route in (running.to_torch, running.native_module, running.padding, running.untaken):
        pytest.importorskip("torch")
    random, states = Random(route.__name__), []
    for _ in range(programs):
        trial = Trial(case := generator(random.getrandbits(32)))
        try:
            route(trial)
        except NotApplicableError:
            continue
        except Exception as error:
            error.add_note(str(case).replace("\\n", "\n"))
            raise
        states.append(trial.carries_state)
    assert len(states) >= least_run
    assert sum(states) >= least_with_state


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "texts", "least_accepted"),
    [("notation", 100, 5), ("word_table", 80, 20), ("series_table", 60, 5), ("model_file", 60, 8)],
)
def test_damaged_input_is_used_or_refused(name, texts, least_accepted):
    parser = PARSERS[name]
    accepted = sum(parser.accepts(parser.mutated(Random(seed))) for seed in range(texts))
    assert least_accepted <= accepted < texts


@pytest.fixture(scope="module")
def sources():
    return [generate(seed).source for seed in range(600)]


@pytest.mark.parametrize(
    "form",
    [
        r"sum\[b\]",
        r"mixes batch",
        r"\[.* in 1\.\.wide.*\] =",  # a clause split by index
        r"let s\d+\[-1, .*\] = P\d+",  # a learned base case
        r"let s\d+\[0, .*\] = .*X\[0, ",
        r"let J\d+.* = abs\(P",  # weights reached through a `let`
        r"param P\d+\[out ",
        r"P\d+\[I\d+\[",  # a lookup
        r"normal\(",
        r"stop_gradient\(",
        r"min\(",
        r"let r\d+\[",  # a `let` that is not finite everywhere
        r"/ \(time \* batch\)",
        r"\^ -1",
        r"\^ tanh",
        r"fn F\d+\(.*F\d+\(",  # a function that calls another
        r"softmax\[",
        r"logsumexp\[",
        r"param .* in 0\.\.1;",
        r"use (gru|lstm)",
        r'use "',
        r"~ categorical_logit",
        r"P\d+ ~ ",  # a prior
        r"param (task|update|readout|lengths)\b",
    ],
)
def test_the_generator_writes(form, sources):
    assert sum(bool(re.search(form, source)) for source in sources) >= 4


def test_a_failing_program_shrinks():
    def fails_on_softplus(case):
        Trial(case)
        assert "softplus" not in case.source

    cases = (replace(generate(seed), lengths=[1]) for seed in count())
    large = next(case for case in cases if "softplus" in case.source and len(case.source) > 900)
    small = shrink(large, smaller_cases, fails_on_softplus)
    Trial(small)  # is still legal
    assert "softplus" in small.source
    assert len(small.source) < 400


def test_a_model_file_with_nan_in_its_settings_is_refused():
    change = '{"model": "text.safetensors", "place": ["settings", "patience"], "value": NaN}'
    assert not PARSERS["model_file"].accepts(change)
