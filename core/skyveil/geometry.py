"""Distances and motion along polylines, whose points lie on the second-last axis."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from skyveil.arrays import Floats


def nearest_points(offsets_m: Floats) -> Floats:
    """(..., segments, axes): the point of each segment that is nearest to zero."""
    start_m, step_m = offsets_m[..., :-1, :], np.diff(offsets_m, axis=-2)
    share = -(start_m * step_m).sum(-1) / np.maximum((step_m**2).sum(-1), 1e-12)
    return np.asarray(start_m + share.clip(0, 1)[..., None] * step_m)


def closest_approach_m(offsets_m: Floats) -> Floats:
    """(..., segments): how near each segment comes to zero."""
    return np.asarray(np.linalg.norm(nearest_points(offsets_m), axis=-1))


def closest_pairs(paths_m: Floats) -> Iterator[tuple[int, int, int, float]]:
    """For each pair of simultaneous paths: both, the segment where they are nearest, how near."""
    for first in range(len(paths_m)):
        approaches_m = closest_approach_m(paths_m[first + 1 :] - paths_m[first])
        for second, approach_m in enumerate(approaches_m, first + 1):
            yield first, second, int(approach_m.argmin()), float(approach_m.min())


def fence_clearance_m(fence_m: Sequence[Sequence[float]], path_m: Floats) -> float:
    """How near the path comes to the fence from inside: 0 if it touches or leaves it."""
    fence = shapely.Polygon(fence_m)
    if not fence.contains(shapely.Point(path_m[0, :2])):
        return 0.0
    return float(fence.exterior.distance(shapely.LineString(path_m[:, :2])))


def velocities_mps(paths_m: Floats, slot_s: float) -> Floats:
    """(..., segments, axes)"""
    return np.diff(paths_m, axis=-2) / slot_s


def accelerations_mps2(paths_m: Floats, slot_s: float) -> Floats:
    """(..., points, axes), for paths that start and end at rest."""
    return np.diff(velocities_mps(paths_m, slot_s), axis=-2, prepend=0, append=0) / slot_s
