"""How far the speed and acceleration limits let a drone fly."""

import numpy as np

from skyveil.arrays import Floats
from skyveil.scenario import Scenario


def pads_m(scenario: Scenario) -> Floats:
    """(uavs, 2, 2): each drone's start and end."""
    return np.array([[uav.start_m, uav.end_m] for uav in scenario.uavs], float)


def odometer_m(scenario: Scenario, slots: int | None = None, speed_mps: float = np.inf) -> Floats:
    """(slots + 1,): the most distance flown by each waypoint, from rest to rest."""
    flight, slots = scenario.flight, slots or scenario.slots
    slot = np.arange(slots)
    ramp_mps = (
        np.minimum(slot + 1, slots - slot) * scenario.slot_s * (flight.max_accel_mps2 or np.inf)
    )
    steps_m = np.minimum(ramp_mps, min(speed_mps, flight.max_speed_mps)) * scenario.slot_s
    return np.concatenate([[0.0], steps_m.cumsum()])


def slots_needed(scenario: Scenario, distance_m: float, most: int) -> int:
    """The fewest slots in which a drone covers the distance, or `most` + 1 if those are too few."""
    too_few, enough = 0, most + 1
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if odometer_m(scenario, middle)[-1] >= distance_m:
            enough = middle
        else:
            too_few = middle
    return enough
