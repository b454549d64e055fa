"""A mapping's default network in PyTorch, for its time.

It is given what helps it: fused LSTMs, batches of like length, and two threads or one, in float32
or bfloat16. Its LSTMs have no recurrent dropout, which the fused ones lack.
"""

from itertools import product
from time import perf_counter

import numpy as np
import torch
from torch import nn
from torch.nn import functional

MOVES = (0, 1, 2, 3, 4, 5, -1)


class Transducer(nn.Module):
    def __init__(self, model):
        super().__init__()
        weights = model.weights
        sources, embedding = weights["source.symbols"].shape
        targets, joint = weights["attention.weight"].shape
        units = len(weights["decoder.R_input"])
        self.source = nn.Embedding(sources, embedding)
        self.target = nn.Embedding(targets, embedding)
        self.direct = nn.Embedding(sources, joint)
        layers = model.transducer.layers
        self.encoder = nn.ModuleList(
            nn.LSTM(embedding, units, bidirectional=True) for _ in range(layers)
        )
        widths = [*[embedding] * (layers - 1), joint]
        self.out = nn.ModuleList(nn.Linear(2 * units, width, bias=False) for width in widths)
        self.decoder = nn.LSTM(embedding, units)
        self.query = nn.Linear(units, joint)
        self.head = nn.Linear(joint, targets + 10)  # logits, the copy, the pull and eight moves
        self.drop = nn.Dropout(model.settings["dropout"])
        symbols = model.symbols
        self.twins = torch.tensor(np.equal.outer(symbols["source"], symbols["target"])).float()

    def forward(self, source, previous, wanted, counted):
        """Arrays are [time, batch], and the sources of a batch have one length."""
        drop = self.drop
        keys = drop(self.source(source))
        for layer, out in zip(self.encoder, self.out, strict=True):
            keys = out(drop(layer(keys)[0]))
        keys = keys + self.direct(source)
        queries = self.query(drop(self.decoder(drop(self.target(previous)))[0]))
        found = self.head(torch.tanh(queries[:, None] + keys)).float()  # [t, s, b, …]
        logits, copy, pull, urges = found.split([len(self.twins[0]), 1, 1, 8], dim=-1)
        emitted = (logits + copy * self.twins[source]).softmax(-1)
        emitted = emitted.gather(-1, wanted[:, None, :, None].expand_as(copy))[..., 0]
        places = len(source)
        steps = torch.arange(places)[:, None] - torch.arange(places)
        ways = torch.stack([*(steps == by for by in MOVES), torch.full(steps.shape, 1 / places)])
        moves = torch.einsum("trbm,msr->tbsr", urges.softmax(-1), ways).float()
        was = functional.one_hot(torch.zeros_like(source[0]), places).float()
        chances = []
        for move, appeal, emit in zip(moves, pull[..., 0].exp().mT, emitted.mT, strict=True):
            look = (move * was[:, None]).sum(-1) * appeal
            both = look / look.sum(1, keepdim=True) * emit
            chances.append(both.sum(1, keepdim=True))
            was = both / chances[-1]
        return -(torch.stack(chances)[..., 0].log() * counted).sum() / counted.sum()


def batches_of(model):
    def padded(words):
        return nn.utils.rnn.pad_sequence([torch.tensor(word) for word in words])

    encoded = model.alphabets.encode(model.learned_pairs)
    by_length = {}
    for source, target in zip(encoded.source, encoded.target, strict=True):
        by_length.setdefault(len(source), []).append(([*source, 0], [0, *target], [*target, 0]))
    size = model.settings["batch_size"]
    for rows in by_length.values():
        for first in range(0, len(rows), size):
            sources, previous, wanted = zip(*rows[first : first + size], strict=True)
            counted = padded([[1.0] * len(word) for word in wanted])
            yield padded(sources), padded(previous), padded(wanted), counted


def seconds_for_an_epoch(model):
    """The best of the settings, in words."""
    batches = list(batches_of(model))
    found = {}
    for threads, is_rounded in product((1, 2), (False, True)):
        torch.set_num_threads(threads)
        network = Transducer(model)
        optimiser = torch.optim.AdamW(network.parameters(), 0.006, fused=True)
        for part in (batches[::8], batches):  # the first warms it up
            began = perf_counter()
            for batch in part:
                optimiser.zero_grad()
                with torch.autocast("cpu", enabled=is_rounded):
                    loss = network(*batch)
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
                optimiser.step()
        found[f"{threads} threads, {'bfloat16' if is_rounded else 'float32'}"] = (
            perf_counter() - began
        )
    best = min(found, key=found.get)
    return f"{found[best]:.1f} s ({best})"
