"""Users' parts that do what a trace would freeze, and one that does not."""

import random
import time

import numpy as np
import torch
from torch import distributed, nn

STEERED = {"weight": 0.0}
calls = 0


class Term(nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.calls, self.rng, self.seen = 0, np.random.default_rng(0), []
        self.register_buffer("counted", torch.zeros(()))

    def forward(self, unroll):
        spread = unroll.latents.square().mean()
        return {"loss/term": self.weight(spread) * spread}


class Counter(Term):
    def weight(self, _):
        self.calls += 1
        return float(self.calls > 3)


class GlobalCounter(Term):
    def weight(self, _):
        global calls
        calls += 1
        return 0.1 * calls


class History(Term):
    def weight(self, _):
        self.seen.append(None)
        return 0.1 * len(self.seen)


class OwnNoise(Term):
    def weight(self, _):
        return self.rng.random()


class NumpyNoise(Term):
    def weight(self, _):
        return np.random.rand()


class PythonNoise(Term):
    def weight(self, _):
        return random.random()


class Clock(Term):
    def weight(self, _):
        return float(time.time() > 0)


class Branch(Term):
    def weight(self, spread):
        return 1.0 if spread > 0.5 else 2.0


class TensorCounter(Term):
    def weight(self, _):
        return self.counted.add_(0.1).clone()


class Steered(Term):
    def weight(self, _):
        return STEERED["weight"]


class BreaksOnRank1(Term):
    def weight(self, _):
        return 1 / (distributed.get_rank() - 1)


def steer(row):
    STEERED["weight"] = row.get("updates", 0) / 10


def steering():
    STEERED["weight"] = 0.0
    return steer
