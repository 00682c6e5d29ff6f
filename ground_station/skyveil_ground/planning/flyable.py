"""Makes rough paths flyable, and takes needless motion out of flyable ones."""

import numpy as np
import shapely

from skyveil.arrays import Bools, Floats
from skyveil.checker import check
from skyveil.clearance import CLEARANCE_M, clearance_faults
from skyveil.scenario import Scenario
from skyveil_ground.planning.convex import sum_squares
from skyveil_ground.planning.kinematics import ROOM_M, obstacle_room_m, pads_m, sharpest_mps2
from skyveil_ground.planning.links import Links
from skyveil_ground.planning.program import Program

_MOST_REPAIRS = 10
_PIN = 30.0
_STILL_M = 0.1


def length_scale_m(scenario: Scenario) -> float:
    """The distance over which a rate changes much, or that of one step if that is more."""
    flight = scenario.flight
    step_m = min(flight.max_speed_mps, sharpest_mps2(scenario) * scenario.slot_s) * scenario.slot_s
    return max(flight.altitude_m, flight.min_separation_m, step_m)


def flight_faults(scenario: Scenario, paths_m: Floats) -> list[str]:
    """What the checker holds against the paths alone."""
    users = [
        user.model_copy(update={"demand_mbit": 0, "secret_mbit": 0}) for user in scenario.users
    ]
    return check(Links.none().plan(scenario.model_copy(update={"users": tuple(users)}), paths_m))


def grazes(scenario: Scenario, paths_m: Floats) -> int:
    """How many faults of clearance the paths have, beyond those that the pads could force."""
    flight, ends_m = scenario.flight, pads_m(scenario)
    gaps_m = [
        np.linalg.norm(ends_m - zone.centre_m, axis=-1) - zone.radius_m for zone in flight.keep_out
    ]
    if flight.fence_m:
        gaps_m.append(shapely.distance(shapely.LinearRing(flight.fence_m), shapely.points(ends_m)))
    first, second = np.triu_indices(len(ends_m), 1)
    apart_m = np.linalg.norm(ends_m[first] - ends_m[second], axis=-1).min(1)
    least_m = obstacle_room_m(scenario) - ROOM_M + CLEARANCE_M
    excused = sum((gap_m.min(1) < least_m).sum() for gap_m in gaps_m)
    excused += (apart_m < flight.min_separation_m / 2 + CLEARANCE_M).sum()
    return max(len([*clearance_faults(Links.none().plan(scenario, paths_m))]) - int(excused), 0)


def make_flyable(
    scenario: Scenario, sketch_m: Floats, rng: np.random.Generator, shake: float = 0
) -> Floats:
    """Paths near the sketch that keep every limit on flight, if `flight_faults` finds none.

    Each path is first shifted at random, by about `shake` length scales.
    """
    if scenario.slots == 1:
        return sketch_m
    # Drones on one spot or one line need a side on which to pass each other.
    paths_m = sketch_m.copy()
    axes = 3 if scenario.flight.ceiling_m > scenario.flight.altitude_m else 2
    paths_m[:, 1:-1, :axes] += rng.normal(
        0, 0.02 + shake * length_scale_m(scenario), (len(paths_m), 1, axes)
    )
    for _ in range(_MOST_REPAIRS):
        program = Program(scenario, paths_m, length_scale_m(scenario), repair=True)
        moved_m = program.solve(sum_squares(program.moves(program.waypoints)))
        if moved_m is None:
            break
        stuck, paths_m = np.abs(moved_m - paths_m).max() < _STILL_M / 10, moved_m
        if stuck or not (flight_faults(scenario, paths_m) or grazes(scenario, paths_m)):
            break
    return paths_m


def settle(scenario: Scenario, paths_m: Floats, busy: Bools) -> Floats:
    """Flyable paths that are as short as can be wherever a drone is not `busy`."""
    if scenario.slots == 1 or busy[:, :-1].all():
        return paths_m
    pinned = np.pad(busy, ((0, 0), (1, 0))).ravel()
    idle = ~busy.any(1)
    for _ in range(_MOST_REPAIRS):
        program = Program(scenario, paths_m, length_scale_m(scenario))
        cost = scenario.slots * sum_squares(program.moves(program.steps[~busy.ravel()], whole=True))
        if pinned.any():
            cost += _PIN * scenario.slots * sum_squares(program.moves(program.waypoints[pinned]))
        moved_m = program.solve(cost)
        if moved_m is None or flight_faults(scenario, moved_m):
            break
        moves_m, paths_m = np.linalg.norm(moved_m - paths_m, axis=-1), moved_m
        if moves_m[idle].max(initial=0) < 0.9 * program.range_m:
            break
    return paths_m


def park(scenario: Scenario, paths_m: Floats, busy: Bools) -> Floats:
    """The paths with the solver's jitter taken out of drones that never leave their pads."""
    still = ~busy.any(1) & (np.abs(paths_m - paths_m[:, :1]).max((1, 2)) < _STILL_M)
    parked_m = np.where(still[:, None, None], paths_m[:, :1], paths_m)
    return paths_m if flight_faults(scenario, parked_m) else parked_m
