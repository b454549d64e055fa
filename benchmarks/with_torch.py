"""PyTorch: its built-in modules and fused optimisers, and TorchScript for the custom cell."""

import warnings

import numpy as np
import torch
from torch.nn import functional

from workloads import PADDING, RATES, SYMBOLS, WEIGHT_DECAY


def forms(problem):
    torch.set_num_threads(problem.threads)
    torch.set_flush_denormal(True)
    if problem.work.network == "lstm-peephole-norm":
        with warnings.catch_warnings(action="ignore"):
            scripted = torch.jit.script(_custom_cell)
        for cell in (_custom_cell, scripted):
            yield _runner(problem, *_custom(problem, cell))
    else:
        yield _runner(problem, *_built_in(problem))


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
    return module, [p for p in module.parameters() if p.requires_grad]


def _custom(problem, cell):
    w = {
        k: torch.tensor(v, requires_grad=True)
        for k, v in problem.packed().items()
        if "readout" not in k
    }
    vectors = [w[name] for name in ("peep_input", "peep_forget", "peep_output", "gain", "shift")]
    return lambda x, _: (
        cell(functional.linear(x, w["W"], w["bias"]), w["R"], vectors),
        None,
    ), list(w.values())


def _custom_cell(drives: torch.Tensor, recurrent: torch.Tensor, vectors: list[torch.Tensor]):
    peep_input, peep_forget, peep_output, gain, shift = vectors
    hidden = cell = drives.new_zeros(drives.shape[1], len(gain))
    outputs = []
    for drive in drives.unbind():
        i, f, g, o = torch.addmm(drive, hidden, recurrent.t()).chunk(4, 1)
        kept = torch.sigmoid(f + peep_forget * cell) * cell
        cell = kept + torch.sigmoid(i + peep_input * cell) * torch.tanh(g)
        normal = functional.layer_norm(cell, [len(gain)], gain, shift)
        hidden = torch.sigmoid(o + peep_output * cell) * torch.tanh(normal)
        outputs.append(hidden)
    return torch.stack(outputs)


def _runner(problem, layer, parameters):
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
    one_hot = torch.eye(SYMBOLS)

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
                    logits = functional.linear(layer(one_hot[seen], None)[0], *readout).view(
                        -1, SYMBOLS
                    )
                    loss = problem.share * functional.cross_entropy(
                        logits, wanted, ignore_index=PADDING, reduction="sum"
                    )
                if optimiser:
                    optimiser.zero_grad()
                    loss.backward()
                    optimiser.step()
                losses.append(loss.item())
        return np.array(losses)

    return run
