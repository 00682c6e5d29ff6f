"""A plan as the fence and mission items that an autopilot stores."""

import numpy as np
import shapely

from skyveil.arrays import Floats
from skyveil.geometry import closest_approach_m
from skyveil.mavlink.codec import mav
from skyveil.mavlink.missions import MISSION, MOST_ITEMS, Item
from skyveil.plan import Plan
from skyveil.scenario import Scenario

OWN_FENCE_MARGIN_M = 50.0
WAYPOINT_TOLERANCE_M = 0.5


def fence_items(plan: Plan) -> list[Item]:
    """The fence and keep-out zones. A scenario with no fence gets a box around the paths."""
    scenario, frame = plan.scenario, mav.MAV_FRAME_GLOBAL
    if scenario.flight.fence_m:
        fence = shapely.remove_repeated_points(shapely.Polygon(scenario.flight.fence_m))
    else:
        points_m = plan.position_m[..., :2].reshape(-1, 2)
        margin_m = OWN_FENCE_MARGIN_M
        fence = shapely.box(*points_m.min(0) - margin_m, *points_m.max(0) + margin_m)
    corners_m = fence.exterior.coords[:-1]
    corner, zone = (
        mav.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION,
        mav.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION,
    )
    return [
        Item(corner, frame, *_degrees_e7(scenario, *corner_m), param1=len(corners_m))
        for corner_m in corners_m
    ] + [
        Item(zone, frame, *_degrees_e7(scenario, *each.centre_m), param1=each.radius_m)
        for each in scenario.flight.keep_out
    ]


def mission_items(scenario: Scenario, path_m: Floats) -> list[Item]:
    """Take-off, the corners of one drone's path, and landing."""
    corners_m = path_m[_corners(path_m, MOST_ITEMS[MISSION] - 3)].tolist()
    steps = [
        (mav.MAV_CMD_NAV_TAKEOFF, corners_m[0]),
        *((mav.MAV_CMD_NAV_WAYPOINT, corner_m) for corner_m in corners_m[1:]),
        (mav.MAV_CMD_NAV_LAND, (*corners_m[-1][:2], 0.0)),
    ]
    frame = mav.MAV_FRAME_GLOBAL_RELATIVE_ALT_INT
    return [
        Item(command, frame, *_degrees_e7(scenario, east_m, north_m), up_m)
        for command, (east_m, north_m, up_m) in steps
    ]


def _corners(path_m: Floats, most: int) -> list[int]:
    """Keeps adding the waypoint that lies farthest from the line through those already kept."""
    kept = np.array([0, len(path_m) - 1])
    while len(kept) < most:
        leg = np.searchsorted(kept, np.arange(len(path_m)), "right").clip(max=len(kept) - 1)
        legs_m = path_m[np.stack([kept[leg - 1], kept[leg]], axis=1)]
        off_m = closest_approach_m(legs_m - path_m[:, None])[:, 0]
        if off_m.max() <= WAYPOINT_TOLERANCE_M:
            break
        kept = np.union1d(kept, [off_m.argmax()])
    return [int(index) for index in kept]


def _degrees_e7(scenario: Scenario, east_m: float, north_m: float) -> tuple[int, int]:
    lat_deg, lon_deg = scenario.origin.plane.to_geodetic(east_m, north_m)
    return round(lat_deg * 1e7), round(lon_deg * 1e7)
