"""Random streams that depend only on a seed and a name."""

import zlib

import numpy as np


def stream(seed: int, *labels: str | int) -> np.random.Generator:
    """The generator for `labels`. Adding a stream leaves the draws of all others unchanged."""
    return np.random.default_rng([seed, *(zlib.crc32(str(label).encode()) for label in labels)])
