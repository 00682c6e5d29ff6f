"""The fence that a vehicle has been sent."""

import math
from collections.abc import Sequence

import shapely

from skyveil.arrays import Vector
from skyveil.frames import Plane
from skyveil.mavlink.codec import mav
from skyveil.mavlink.missions import Item


class Fence:
    def __init__(self, items: Sequence[Item], plane: Plane) -> None:
        corners_m, self._zones = [], []
        for item in items:
            point_m = plane.from_geodetic(item.lat_e7 / 1e7, item.lon_e7 / 1e7)
            if item.command == mav.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION:
                self._zones.append((point_m, item.param1))
            else:
                corners_m.append(point_m)
        self._polygon = shapely.Polygon(corners_m) if len(corners_m) >= 3 else None
        shapely.prepare(self._polygon)

    def allows(self, position_m: Vector) -> bool:
        point_m = position_m[:2]
        return (self._polygon is None or shapely.contains_xy(self._polygon, *point_m)) and all(
            math.dist(point_m, centre_m) > radius_m for centre_m, radius_m in self._zones
        )
