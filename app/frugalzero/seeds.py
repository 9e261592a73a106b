"""Random streams, each named by what it is for and derived from `env.base_seed`.

A piece of work seeds its own stream from its counters, so little random state needs saving.
"""

import hashlib

import numpy as np


def seed_for(base_seed: int, *purpose: str | int) -> int:
    """A seed of 31 bits, which every environment accepts."""
    name = "/".join(map(str, (base_seed, *purpose)))
    return int.from_bytes(hashlib.blake2s(name.encode(), digest_size=4).digest(), "little") >> 1


def stream_for(base_seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(seed_for(base_seed, *purpose))
