"""Frames, the smoothed path and the pace at which it is flown."""

import math

import numpy as np
import pymap3d
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import loop_plan
from skyveil.envelope import needed_envelope
from skyveil.frames import ardupilot_plane, px4_plane, scenario_plane
from skyveil.pace import BACK_RAD, STILL_RAD, Pace
from skyveil.trajectory import Trajectory
from skyveil_onboard.follower import Course

PLAN = loop_plan(slots=20, slot_s=2.0)
PATH = Trajectory(PLAN.position_m[0].tolist(), 2.0)
NEEDED = needed_envelope(PLAN)
within_3_km = st.floats(-3000, 3000)


@settings(derandomize=True, deadline=None)
@given(st.floats(-70, 70), st.floats(-180, 180), st.floats(0, 4000), within_3_km, within_3_km)
def test_the_scenario_plane_is_the_wgs84_tangent_plane(lat_deg, lon_deg, alt_m, east_m, north_m):
    plane = scenario_plane(lat_deg, lon_deg, alt_m)
    point = plane.to_geodetic(east_m, north_m)
    reference_m = pymap3d.geodetic2enu(*point, alt_m, lat_deg, lon_deg, alt_m)[:2]
    assert math.dist(reference_m, (east_m, north_m)) < 0.05
    assert plane.from_geodetic(*point) == pytest.approx((east_m, north_m), abs=1e-6)
    assert -180 <= point[1] <= 180


@pytest.mark.parametrize(("plane", "radius_m"), [(px4_plane, 6371000), (ardupilot_plane, 6378100)])
def test_each_firmware_measures_on_its_own_sphere(plane, radius_m):
    east_m, north_m = plane(47, 8).from_geodetic(47.002, 8.003)
    assert north_m == pytest.approx(math.radians(0.002) * radius_m, abs=0.01)
    assert east_m == pytest.approx(math.radians(0.003) * radius_m * 0.68198, abs=0.01)


def sampled(course, until_s):
    times_s = np.arange(-5, until_s, 0.01)
    return np.array([course.at(time_s) for time_s in times_s]).transpose(1, 0, 2)


def test_the_path_runs_from_rest_to_rest_near_its_waypoints():
    assert PATH.at(-1) == (tuple(PLAN.position_m[0, 0]), (0, 0, 0), (0, 0, 0))
    assert PATH.at(41) == (tuple(PLAN.position_m[0, -1]), (0, 0, 0), (0, 0, 0))
    cut_m = np.linalg.norm(PATH.positions_m(np.arange(21) * 2.0) - PLAN.position_m[0], axis=1)
    assert cut_m.max() == pytest.approx(NEEDED.accel_mps2 * 2.0**2 / 8)


@pytest.mark.parametrize("goal_rad", [None, STILL_RAD, BACK_RAD])
def test_feed_forward_is_the_derivative_and_stays_within_limits(goal_rad):
    pace = Pace(0)
    if goal_rad:
        pace = pace.turned(17.3, goal_rad, NEEDED.accel_mps2 / NEEDED.speed_mps)
    position_m, velocity_mps, accel_mps2 = sampled(Course(PATH, pace), 60)
    assert np.abs(np.gradient(position_m, 0.01, axis=0) - velocity_mps).max() < 0.01
    assert np.abs(np.cumsum(accel_mps2, axis=0) * 0.01 - velocity_mps).max() < 0.08
    assert np.linalg.norm(velocity_mps, axis=1).max() <= NEEDED.speed_mps + 1e-9
    most_mps2 = NEEDED.accel_mps2 * (1.25 if goal_rad else 1)
    assert np.linalg.norm(accel_mps2, axis=1).max() <= most_mps2 + 1e-9
    assert np.abs(velocity_mps[-1]).max() < 1e-9


@pytest.mark.parametrize("halt_s", [12, 20, 30])
def test_a_returning_pace_can_be_halted_without_a_jump(halt_s):
    back = Pace(0).turned(10, BACK_RAD, 0.2)
    halt = back.turned(halt_s, STILL_RAD, 0.2)
    assert halt.place(halt_s)[:2] == pytest.approx(back.place(halt_s)[:2])
    assert halt.place(halt.steady_from_s + 5).rate == pytest.approx(0, abs=1e-12)
