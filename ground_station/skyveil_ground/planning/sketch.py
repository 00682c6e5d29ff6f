"""Turns a tour into rough paths that go round obstacles, slot by slot."""

import numpy as np

from skyveil.arrays import Floats, Ints
from skyveil_ground.planning.airspace import Airspace, mileposts_m
from skyveil_ground.planning.links import at_height
from skyveil_ground.planning.tours import TourModel


def sketch_paths(model: TourModel, tour: Ints, pace: float) -> Floats:
    """(uavs, slots + 1, 3), at `pace` times cruising speed; at 0, straight from pad to pad.

    The paths keep the speed limit, but corner sharply and may meet.
    """
    slots = model.scenario.slots
    period = ((np.arange(slots) + 0.5) * model.periods / slots).astype(int)
    drones = zip(model.airspaces, model.stops_m, model.aims(tour), model.odometers_m, strict=True)
    paths_m = [
        _path_m(airspace, stops_m, aims[period], odometer_m, pace)
        for airspace, stops_m, aims, odometer_m in drones
    ]
    return at_height(np.array(paths_m), model.scenario.flight.altitude_m)


def staggered_paths(model: TourModel, order: Ints) -> Floats:
    """Straight from pad to pad, each drone leaving after the one before it in `order`.

    Drones that cannot pass each other in a narrow place may so take turns through it.
    """
    waypoint, paths_m = np.arange(model.scenario.slots + 1), []
    for airspace, stops_m, odometer_m, place in zip(
        model.airspaces, model.stops_m, model.odometers_m, order, strict=True
    ):
        route_m = airspace.route_m(stops_m[-1], stops_m[-2])
        length_m = mileposts_m(route_m)[-1]
        span = min(max(1.2 * np.searchsorted(odometer_m, length_m), 1), waypoint[-1])
        leaves = (waypoint[-1] - span) * place / max(len(order) - 1, 1)
        paths_m.append(_along_m(route_m, length_m * (waypoint - leaves) / span))
    return at_height(np.array(paths_m), model.scenario.flight.altitude_m)


def _path_m(
    airspace: Airspace, stops_m: Floats, aims: Ints, odometer_m: Floats, pace: float
) -> Floats:
    end_m, start_m = stops_m[-2:]
    direct_m = mileposts_m(airspace.route_m(start_m, end_m))[-1]
    odometer_m = odometer_m * max(pace, direct_m / odometer_m[-1])
    path_m = np.tile(start_m, (len(odometer_m), 1))
    gate_m = airspace.nearest_m(end_m[None])
    left_m = odometer_m[-1] - odometer_m - np.linalg.norm(gate_m - end_m)

    here = 0
    for until in [*(np.flatnonzero(np.diff(aims)) + 1), len(aims)]:
        if not pace or aims[here] == len(stops_m) - 2:
            break
        leg = slice(here + 1, until + 1)
        route_m = airspace.route_m(path_m[here], stops_m[aims[here]])
        path_m[leg] = _along_m(route_m, odometer_m[leg] - odometer_m[here])
        home_m = airspace.distances_m(airspace.nearest_m(path_m[leg]), gate_m)[:, 0]
        in_time = home_m <= left_m[leg]
        here += int(np.append(in_time, False).argmin())
        if here < until:
            break
    route_m = airspace.route_m(path_m[here], end_m)
    path_m[here:] = _along_m(route_m, odometer_m[here:] - odometer_m[here])
    path_m[0], path_m[-1] = start_m, end_m
    return path_m


def _along_m(route_m: Floats, flown_m: Floats) -> Floats:
    posts_m = mileposts_m(route_m)
    return np.stack([np.interp(flown_m, posts_m, axis) for axis in route_m.T], axis=1)
