"""Scales and shapes for the report's figures."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import shapely
from numpy.typing import ArrayLike

from skyveil.arrays import Floats

Value = TypeVar("Value")

_UNSEEN_PX = 0.15


class Scale(NamedTuple):
    """From values between `low` and `high` to pixels."""

    low: float
    high: float
    low_px: float
    high_px: float

    def pixels(self, values: ArrayLike) -> Floats:
        share = (np.asarray(values, float) - self.low) / (self.high - self.low)
        pixels: Floats = np.round(self.low_px + share * (self.high_px - self.low_px), 2)
        return pixels

    def ticks(self, most: int = 8) -> list[tuple[str, float]]:
        """Round values as text, with their pixels."""
        least = (self.high - self.low) / most
        decade = 10 ** math.floor(math.log10(least))
        step = next(each * decade for each in (1, 2, 5, 10) if each * decade >= least)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [(f"{count * step:g}", float(self.pixels(count * step))) for count in counts]


def line(x: Scale, xs: ArrayLike, y: Scale, ys: ArrayLike) -> str:
    """The `points` of a polyline, less those that would not show."""
    points = np.stack([x.pixels(xs), y.pixels(ys)], axis=1)
    if len(points) > 2:
        simple = shapely.simplify(shapely.LineString(points), _UNSEEN_PX, preserve_topology=False)
        points = shapely.get_coordinates(simple)
    return " ".join(f"{x_px:g},{y_px:g}" for x_px, y_px in points.tolist())


def steps(time: Scale, y: Scale, per_slot: Floats) -> str:
    """A staircase over the whole of `time`, which starts and ends at zero."""
    edges = np.linspace(time.low, time.high, len(per_slot) + 1).repeat(2)
    return line(time, edges, y, np.pad(per_slot.repeat(2), 1))


def runs(values: Iterable[Value]) -> Iterator[tuple[Value, int, int]]:
    """Each stretch of equal values, with its first index and the one after its last."""
    stop = 0
    for value, group in itertools.groupby(values):
        start, stop = stop, stop + len([*group])
        yield value, start, stop
