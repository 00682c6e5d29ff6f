"""The radio model, which the planner, the checker, the emulator and the report all use.

It follows eqs. 1, 2, 5 and 11 of "Dynamic Role Switching Scheme with Joint Trajectory and Power
Control for Multi-UAV Cooperative Secure Communication", with distances in three dimensions and
the worst of all eavesdroppers. Rates are in bit/s/Hz. Arrays broadcast; a position's last axis
is east, north and up in metres.
"""

import numpy as np

from skyveil.arrays import Floats, Ints
from skyveil.scenario import Radio, Scenario

LEAST_GROUND_DISTANCE_M = 1.0


def air_gain(radio: Radio, squared_distance_m2: Floats) -> Floats:
    """Power gain of a line-of-sight link: one with a drone at either end."""
    return radio.reference_gain / np.maximum(squared_distance_m2, 1e-12)


def ground_gain(radio: Radio, distance_m: Floats) -> Floats:
    """Mean power gain between two nodes on the ground, about which Rayleigh fading varies."""
    distance_m = np.maximum(distance_m, LEAST_GROUND_DISTANCE_M)
    return radio.reference_gain / distance_m**radio.ground_path_loss_exponent


def rate(sinr: Floats) -> Floats:
    return np.log2(1 + sinr)


def secrecy_rate(collected: Floats, tapped: Floats) -> Floats:
    return np.maximum(collected - tapped, 0)


def tap_gains(scenario: Scenario) -> Floats:
    """(users, eavesdroppers): each eavesdropper as near each user as its uncertainty allows."""
    offset_m = scenario.user_positions_m[:, None] - scenario.eavesdropper_positions_m
    distance_m = np.linalg.norm(offset_m, axis=-1) - scenario.eavesdropper_uncertainties_m
    return ground_gain(scenario.radio, distance_m)


def masking_gains(scenario: Scenario, jammer_m: Floats) -> Floats:
    """(..., eavesdroppers): each as far from the jammer as its uncertainty allows."""
    offset_m = jammer_m[..., None, :2] - scenario.eavesdropper_positions_m
    ground_m = np.hypot(offset_m[..., 0], offset_m[..., 1]) + scenario.eavesdropper_uncertainties_m
    return air_gain(scenario.radio, ground_m**2 + jammer_m[..., 2:] ** 2)


def link_rates(
    scenario: Scenario,
    user: Ints,
    user_power_w: Floats,
    collector_m: Floats,
    jammer_m: Floats,
    jam_power_w: Floats,
) -> tuple[Floats, Floats]:
    """The rates at the collector and at the best-placed eavesdropper.

    For a link with no jammer, give no jamming power and any position.
    """
    radio = scenario.radio
    user_m = np.pad(scenario.user_positions_m, ((0, 0), (0, 1)))[user]
    signal_w = user_power_w * air_gain(radio, ((collector_m - user_m) ** 2).sum(-1))
    leak_w = jam_power_w * air_gain(radio, ((collector_m - jammer_m) ** 2).sum(-1))
    heard_w = user_power_w[..., None] * tap_gains(scenario)[user]
    masking_w = jam_power_w[..., None] * masking_gains(scenario, jammer_m)
    return (
        rate(signal_w / (radio.jam_residue * leak_w + radio.noise_w)),
        rate((heard_w / (masking_w + radio.noise_w)).max(-1, initial=0)),
    )
