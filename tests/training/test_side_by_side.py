"""However a population's data is laid out and fed, each member learns as it would alone."""

import numpy as np
import pytest

import elman
from elman._compiler.backends.native import job

LEARNER = elman.Network("""
axis trial: time; axis block: batch; axis option = 3; axis cue = 2;
input choice[trial, block]: option;
input cues[trial, block, cue];
param rate = 0.3; param weight[cue] = 0.5;
let Q[-1, b, a] = 0;
let Q[t in 0..trial, b, a] = Q[t - 1, b, a]
    + (a == choice[t, b]) * rate * (sum[c](weight[c] * cues[t, b, c]) - Q[t - 1, b, a]);
let logit[t, b, a] = Q[t - 1, b, a];
let loss = sum[t, b](log(sum[a](exp(logit[t, b, a]))) - logit[t, b, choice[t, b]]);
""")
MEMBERS = 19
UPDATES = 5


def trials(is_shared):
    random = np.random.default_rng(0)
    lead = () if is_shared else (MEMBERS,)
    lengths = random.integers(0, 10, (*lead, 4))
    lengths[..., 0] += 1
    cues = random.normal(size=(*lead, 10, 4, 2))
    cues[np.arange(10)[:, None] >= lengths[..., None, :]] = np.nan
    return {"choice": random.integers(3, size=(*lead, 10, 4)), "cues": cues}, lengths


def trained(arrays, lengths, by, **options):
    trainer = elman.Trainer(LEARNER, precision="float64", threads=1, **options)
    if by == "fit":
        trainer.fit(arrays, UPDATES, lengths=lengths)
    for _ in range(UPDATES if by == "step" else 0):
        trainer.step(arrays, lengths)
    return trainer.weights["weight"]


@pytest.mark.parametrize("by", ["step", "fit"])
@pytest.mark.parametrize(("is_shared", "lane_stride"), [(True, 0), (False, 1)])
def test_members_learn_as_they_do_alone(by, is_shared, lane_stride, monkeypatch):
    strides = []
    find = job._lane_stride
    monkeypatch.setattr(job, "_lane_stride", lambda *a: strides.append(find(*a)) or strides[-1])
    arrays, lengths = trials(is_shared)
    rates = np.linspace(0.01, 0.1, MEMBERS)
    together = trained(arrays, lengths, by, members=MEMBERS, learning_rate=rates)
    assert lane_stride in dict(strides)
    for member in (0, 7, MEMBERS - 1):
        pick = ... if is_shared else member
        own = {name: values[pick] for name, values in arrays.items()}
        alone = trained(own, lengths[pick], by, learning_rate=rates[member])
        np.testing.assert_allclose(together[member], alone, rtol=1e-9)


def test_arrays_that_are_changed_in_place_are_read_again():
    arrays, lengths = trials(is_shared=False)
    kept, fresh = (elman.Trainer(LEARNER, members=MEMBERS, precision="float64") for _ in range(2))
    for update in range(24):
        if update == 6:
            arrays["cues"][3, 0, 0, 1] += 1
        if update == 12:
            lengths[5, 0] = 1
        if update == 18:
            arrays["choice"][2, 0, 0] = (arrays["choice"][2, 0, 0] + 1) % 3
        copies = {name: values.copy() for name, values in arrays.items()}
        expected = fresh.step(copies, lengths.tolist())
        np.testing.assert_allclose(kept.step(arrays, lengths), expected, rtol=1e-12)
    arrays["choice"][0, 0, 0] = 3
    with pytest.raises(elman.ElmanError, match="choice"):
        kept.step(arrays, lengths)
