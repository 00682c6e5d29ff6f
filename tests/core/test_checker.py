from dataclasses import replace

import numpy as np
import pytest

from builders import loop_plan
from skyveil.checker import check
from skyveil.clearance import clearance_faults
from skyveil.plan import Role


def with_value(field, where, value, **changes):
    plan = loop_plan(**changes)
    values = getattr(plan, field).copy()
    values[where] = value
    return replace(plan, **{field: values})


def users(**demand):
    return [
        {"name": "gu1", "position_m": [-30, -70], **demand},
        {"name": "gu2", "position_m": [10, -50]},
    ]


def test_a_sound_plan_has_no_faults():
    assert check(loop_plan(4)) == [*clearance_faults(loop_plan(4))] == []


@pytest.mark.parametrize(
    ("plan", "told"),
    [
        (with_value("position_m", np.s_[0, -1, 0], -29.9), "uav1: start or end point"),
        (with_value("position_m", np.s_[1, 1, 2], 10.1), "uav2: altitude"),
        (with_value("position_m", np.s_[1, 1, 2], np.nan), "position_m: must hold 2 × 41 × 3"),
        (loop_plan(flight={"max_speed_mps": 7}), "uav1: speed"),
        (loop_plan(flight={"max_accel_mps2": 1}), "uav1: acceleration"),
        (loop_plan(flight={"min_separation_m": 20.1}), "uav1, uav2: separation is 20.00 m"),
        (with_value("user_power_w", np.s_[0, 3], 0.11), "gu1: peak power"),
        (with_value("user_power_w", np.s_[0, 3], -0.01), "gu1: peak power is negative"),
        (with_value("user_power_w", np.s_[0, :20], 0.09), "gu1: average power"),
        (with_value("jam_power_w", np.s_[1, :20], 0.9), "uav2: average power"),
        (with_value("jam_power_w", np.s_[0, 3], 0.01), "uav1: jam power outside the jam role"),
        (with_value("user_power_w", np.s_[1, 3], 0.01), "gu2: transmits with no collector"),
        (with_value("role", np.s_[1, 3], Role.COLLECT), "gu1: pairing has more than one collector"),
        (with_value("role", np.s_[0, 3], Role.IDLE), "gu1: pairing has more jammers"),
        (with_value("role", np.s_[1, 3], Role.IDLE), "gu1: pairing is strict but has no jammer"),
        (with_value("user", np.s_[0, 3], -1), "uav1: unknown role or user"),
        (loop_plan(users=users(demand_mbit=200)), "gu1: demand of 200 Mbit"),
        (loop_plan(users=users(secret_mbit=200)), "gu1: secret demand of 200 Mbit"),
    ],
)  # fmt: skip
def test_each_broken_constraint_is_named(plan, told):
    assert any(fault.startswith(told) for fault in check(plan))


def test_adaptive_pairing_needs_no_jammer():
    plan = loop_plan(1, pairing="adaptive")
    collecting = plan.role == Role.COLLECT
    alone = replace(
        plan,
        role=plan.role * collecting,
        jam_power_w=plan.jam_power_w * 0,
        user_power_w=plan.user_power_w * collecting,
    )
    assert check(alone) == []


def straight(paths_m, **flight):
    uavs = [{"name": f"uav{i + 1}", "start_m": a, "end_m": b} for i, (a, b) in enumerate(paths_m)]
    plan = loop_plan(slots=1, flight={"max_accel_mps2": None, "max_speed_mps": 200} | flight)
    site = plan.scenario.model_validate(
        plan.scenario.model_dump(exclude_none=True) | {"uavs": uavs}
    )
    return replace(plan, scenario=site, position_m=np.insert(np.array(paths_m, float), 2, 10, 2))


def test_constraints_hold_between_waypoints_too():
    apart = [[(-50, 0), (50, 0)], [(-50, -90), (50, -90)]]
    notched = [[-99, -99], [99, -99], [99, 99], [5, 99], [0, -5], [-5, 99], [-99, 99]]
    zone = [{"centre_m": [0, 3], "radius_m": 5}]
    assert check(straight(apart)) == []
    assert check(straight(apart, fence_m=notched)) == ["uav1: fence is crossed"]
    assert check(straight(apart, keep_out=zone)) == ["uav1: keep-out zone 0 is entered"]
    assert "separation is 0.00 m" in check(straight([[(-50, 0), (50, 0)], [(0, -50), (0, 50)]]))[0]


def test_a_path_may_touch_what_it_may_not_fly_against():
    plan = straight(
        [[(-50, 0), (50, 0)], [(-50, -90), (50, -90)]],
        fence_m=[[-99, -90], [99, -90], [99, 99], [-99, 99]],
        keep_out=[{"centre_m": [0, 5], "radius_m": 5}],
    )
    assert check(plan) == []
    zone, fence = clearance_faults(plan)
    assert zone.startswith("uav1: its smoothed path grazes keep-out zone 0")
    assert fence.startswith("uav2: its smoothed path grazes the fence")


def test_drones_stacked_over_each_other_are_not_flown():
    plan = straight([[(0, 0), (50, 0)], [(0, 0), (0, 50)]], max_altitude_m=40)
    plan.position_m[1, :, 2] = 40
    assert check(plan) == []
    (fault,) = clearance_faults(plan)
    assert "0.0 m apart over the ground" in fault
