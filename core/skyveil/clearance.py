"""The room that a plan must leave for tracking error, judged on the smoothed paths."""

from collections.abc import Iterator

import numpy as np

from skyveil.geometry import closest_approach_m, closest_pairs, fence_clearance_m
from skyveil.plan import Plan
from skyveil.trajectory import Trajectory

CLEARANCE_M = 1.0
"""To the fence, to keep-out zones, and to the floor of half the minimum separation."""

_POINTS_PER_SLOT = 8


def clearance_faults(plan: Plan) -> Iterator[str]:
    """One line for each place where a plan that passes the checker is too tight to fly."""
    scenario, flight = plan.scenario, plan.scenario.flight
    times_s = np.linspace(-0.5, scenario.slots + 0.5, (scenario.slots + 1) * _POINTS_PER_SLOT + 1)
    paths_m = np.array(
        [
            Trajectory(path_m.tolist(), scenario.slot_s).positions_m(times_s * scenario.slot_s)
            for path_m in plan.position_m
        ]
    )
    mend = f"leave {CLEARANCE_M:g} m for tracking error"
    for uav, path_m in zip(scenario.uavs, paths_m, strict=True):
        if flight.fence_m and fence_clearance_m(flight.fence_m, path_m) < CLEARANCE_M:
            yield f"{uav.name}: its smoothed path grazes the fence; {mend}"
        for index, zone in enumerate(flight.keep_out):
            distance_m = closest_approach_m(path_m[:, :2] - zone.centre_m).min()
            if distance_m < zone.radius_m + CLEARANCE_M:
                yield f"{uav.name}: its smoothed path grazes keep-out zone {index}; {mend}"

    # Drones climb and land straight up and down, so height does not keep them apart there.
    least_m = flight.min_separation_m / 2 + CLEARANCE_M
    for where, part_m in (
        ("in flight", paths_m),
        ("at take-off", paths_m[:, [0, 0], :2]),
        ("at landing", paths_m[:, [-1, -1], :2]),
    ):
        for first, second, _, distance_m in closest_pairs(part_m):
            if distance_m < least_m - 1e-3:
                yield (
                    f"{scenario.uavs[first].name}, {scenario.uavs[second].name}: "
                    f"{distance_m:.1f} m apart {where}; leave {least_m:g} m, which is half of "
                    f"min_separation_m and {CLEARANCE_M:g} m for tracking error"
                )
