"""PyTorch: built-in modules, fused optimisers, autocast, and both compilers for own cells."""

import warnings
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from workloads import PADDING, RATES, SYMBOLS, WEIGHT_DECAY


def forms(problem):
    torch.set_num_threads(problem.threads)
    torch.set_flush_denormal(True)
    for rounds in problem.roundings:
        if problem.work.network == "lstm-peephole-norm":
            with warnings.catch_warnings(action="ignore"):
                scripted = torch.jit.script(_custom_step)
            for step in (_custom_step, scripted, torch.compile(_custom_step, dynamic=False)):
                yield _runner(problem, rounds, *_custom(problem, partial(_looped, step)))
        else:
            yield _runner(problem, rounds, *_built_in(problem))
            if problem.work.network == "elman" and problem.work.batch > 1:
                yield _runner(problem, rounds, *_custom(problem, _elman))


def _built_in(problem):
    work, packed = problem.work, problem.packed()
    kind = {"elman": torch.nn.RNN, "gru": torch.nn.GRU, "lstm": torch.nn.LSTM}[work.network]
    module = kind(packed["W"].shape[1], work.units)
    names = {"weight_ih_l0": "W", "weight_hh_l0": "R", "bias_ih_l0": "bias"}
    state = {theirs: torch.tensor(packed[ours]) for theirs, ours in names.items()}
    module.load_state_dict({**state, "bias_hh_l0": torch.zeros(len(packed["bias"]))})
    # The second bias repeats the first, except for a GRU's candidate, and would double its steps.
    if work.network == "gru":
        is_own = torch.arange(3 * work.units) >= 2 * work.units
        module.bias_hh_l0.register_hook(lambda gradient: gradient * is_own)
    else:
        module.bias_hh_l0.requires_grad_(False)
    # A built-in module has no lookup, so it is given one-hot vectors.
    one_hot = torch.eye(SYMBOLS)
    layer = module if work.is_stream else lambda symbols, state: module(one_hot[symbols], state)
    return layer, [p for p in module.parameters() if p.requires_grad]


def _custom(problem, cell):
    w = {
        k: torch.tensor(v, requires_grad=True)
        for k, v in problem.packed().items()
        if "readout" not in k
    }

    def layer(symbols, _):
        return cell(functional.embedding(symbols, (w["W"].t() + w["bias"]).contiguous()), w), None

    return layer, list(w.values())


def _elman(drives, w):
    outputs = [torch.tanh(drives[0])]
    for drive in drives.unbind()[1:]:
        outputs.append(torch.tanh(torch.addmm(drive, outputs[-1], w["R"].t())))
    return torch.stack(outputs)


def _looped(step, drives, w):
    vectors = [w[name] for name in ("peep_input", "peep_forget", "peep_output", "gain", "shift")]
    hidden = cell = drives.new_zeros(drives.shape[1], len(w["gain"]))
    outputs = []
    for drive in drives.unbind():
        hidden, cell = step(torch.addmm(drive, hidden, w["R"].t()), cell, vectors)
        outputs.append(hidden)
    return torch.stack(outputs)


def _custom_step(gates: torch.Tensor, cell: torch.Tensor, vectors: list[torch.Tensor]):
    peep_input, peep_forget, peep_output, gain, shift = vectors
    i, f, g, o = gates.chunk(4, 1)
    kept = torch.sigmoid(f + peep_forget * cell) * cell
    cell = kept + torch.sigmoid(i + peep_input * cell) * torch.tanh(g)
    normal = functional.layer_norm(cell, [len(gain)], gain, shift)
    return torch.sigmoid(o + peep_output * cell) * torch.tanh(normal), cell


def _runner(problem, rounds, layer, parameters):
    work = problem.work
    readout = [
        torch.tensor(problem.weights[f"readout.{n}"], requires_grad=True)
        for n in ("weight", "bias")
    ]
    parameters, optimiser = [*parameters, *readout], None
    if work.optimizer == "sgd":
        optimiser = torch.optim.SGD(parameters, RATES["sgd"], fused=True)
    elif work.optimizer:
        groups = [
            {
                "params": [p for p in parameters if p.ndim == rank],
                "weight_decay": WEIGHT_DECAY * (rank - 1),
            }
            for rank in (1, 2)
        ]
        optimiser = torch.optim.AdamW(groups, RATES["adamw"], fused=True)
    if work.is_stream:
        batches = [
            tuple(pair.view(2, 1, 1, 1)) for pair in torch.tensor(problem.bits).unfold(0, 2, 1)
        ]
    else:
        batches = [
            (torch.tensor(x).long(), torch.tensor(y).long().ravel()) for x, y in problem.padded()
        ]

    def run(count):
        losses, state = [], None
        with torch.inference_mode(optimiser is None):
            for seen, wanted in batches[:count]:
                if work.is_stream:
                    hidden, state = layer(seen, state)
                    error, state = (
                        torch.sigmoid(functional.linear(hidden, *readout)) - wanted,
                        state.detach(),
                    )
                    loss = 0.5 * (error * error).sum()
                else:
                    with torch.autocast("cpu", torch.bfloat16) if rounds else nullcontext():
                        logits = functional.linear(layer(seen, None)[0], *readout)
                    loss = problem.share * functional.cross_entropy(
                        logits.view(-1, SYMBOLS).float(),
                        wanted,
                        ignore_index=PADDING,
                        reduction="sum",
                    )
                if optimiser:
                    optimiser.zero_grad()
                    loss.backward()
                    optimiser.step()
                losses.append(loss.item())
        return np.array(losses)

    return run
