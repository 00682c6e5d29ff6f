"""Soundings: what radios send, and the SINR that a receiver reads from one.

Samples are complex64 in square roots of watts, so their mean squared magnitude is the power.
"""

import functools

import numpy as np

from skyveil.arrays import Samples
from skyveil.seeding import stream

SOUNDING_SAMPLES = 4096


def from_bytes(data: bytes) -> Samples:
    return np.frombuffer(data, np.complex64)


def mean_power_w(samples: Samples) -> float:
    return float(np.square(samples.view(np.float32), dtype=np.float64).sum() / len(samples))


def with_power(samples: Samples, power_w: float) -> Samples:
    return samples * np.complex64(np.sqrt(power_w / mean_power_w(samples)))


@functools.cache
def pilots(channel: int) -> Samples:
    """The channel's QPSK sequence at 1 W, which every receiver knows."""
    quadrant = stream(0, "pilots", channel).integers(4, size=SOUNDING_SAMPLES)
    return np.asarray(np.exp(0.5j * np.pi * (quadrant + 0.5)), np.complex64)


def gaussian_noise(rng: np.random.Generator) -> Samples:
    """Circular Gaussian samples of 1 W on average."""
    parts = rng.standard_normal(2 * SOUNDING_SAMPLES, np.float32) * np.float32(np.sqrt(0.5))
    return parts.view(np.complex64)


def estimate_sinr(received: Samples, channel: int) -> float:
    """Least-squares gain on the pilots against the power of all that it leaves unexplained."""
    despread = received.astype(np.complex128) * pilots(channel).conj()
    rest_w = float(despread.var(ddof=1))
    # The estimate of the gain carries 1/N of that rest, which would pass for signal.
    signal_w = abs(complex(despread.mean())) ** 2 - rest_w / len(received)
    return signal_w / rest_w if signal_w > 0 and rest_w > 0 else 0.0
