"""The emulator and the emulated radio, against the model."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from builders import scenario
from skyveil.messages import Capture, Emission, Operate, Pose, RadioTask, Silence
from skyveil_onboard.emulated_radio import EmulatedRadio
from skyveil_sim.channel import ChannelEmulator

SITE = {
    "users": [{"name": "user", "position_m": [0, 0]}],
    "eavesdroppers": [{"name": "eve", "position_m": [100, 0], "uncertainty_m": 30}],
}
HOVERING = [Pose("uav1", 0, (0, 0, 50)), Pose("uav2", 0, (100, 0, 50))]
SEND, LISTEN = ("user", "send", 0, 0.1), ("uav1", "listen", 0)


def sound(tasks, extra=HOVERING, slots=1, radio=None):
    """The SINRs that listeners measure, and the emissions."""
    bursts, captures = [], []
    air = SimpleNamespace(send=lambda _, message: bursts.append(message), receive=lambda: captures)
    for slot in range(slots):
        for node, action, channel, *power_w in tasks:
            task = RadioTask(slot, channel, action, *power_w)
            EmulatedRadio(node, 0, air).send(0, Operate(node, task, slot, slot + 1))
    outputs = ChannelEmulator(scenario(radio=radio, **SITE), 0).step(slots + 1, bursts + extra)
    captures += [each for each in outputs if isinstance(each, Capture)]
    sinrs = [each.sinr for each in EmulatedRadio("any", 0, air).receive()]
    return sinrs, [each for each in outputs if isinstance(each, Emission)]


def test_a_sounding_is_mixed_where_the_drone_is_at_the_end_of_the_slot():
    moving = [Pose("uav1", 0.5, (0, 0, 50)), Pose("uav1", 1.5, (240, 0, 50))]
    assert sound([SEND, LISTEN], moving)[0] == [pytest.approx(1e7 / 130**2, rel=0.06)]


@pytest.mark.parametrize("cancelled_db", [0, 20])
def test_a_jammer_reaches_the_collector_less_what_is_cancelled(cancelled_db):
    tasks = [SEND, LISTEN, ("uav2", "jam", 0, 1.0)]
    (sinr,), _ = sound(tasks, radio={"jam_cancellation_db": cancelled_db})
    assert sinr == pytest.approx(4000 / (1e4 / 10 ** (cancelled_db / 10) + 1), rel=0.1)


def test_a_jammer_on_another_channel_is_not_heard():
    assert sound([SEND, LISTEN, ("uav2", "jam", 1, 1.0)])[0] == [pytest.approx(4000, rel=0.06)]


def test_the_ground_link_fades_as_rayleigh_and_an_eavesdropper_cancels_nothing():
    tasks = [SEND, ("eve", "listen", 0), ("uav2", "jam", 0, 1e-4)]
    sinrs, _ = sound(tasks, slots=600, radio={"jam_cancellation_db": 30})
    fading = np.array(sinrs) / (10 / (4 + 1))
    assert fading.mean() == pytest.approx(1, abs=0.12)
    assert np.median(fading) == pytest.approx(math.log(2), abs=0.12)


def test_silence_cuts_the_burst_on_the_air_and_drops_those_queued():
    sinrs, emissions = sound([SEND, LISTEN], [*HOVERING, Silence("user", 1.25)], slots=3)
    assert sorted((each.start_s, each.end_s) for each in emissions) == [(0, 1), (1, 1.25)]
    assert [sinr > 0.01 for sinr in sinrs] == [True, False, False]
    assert emissions[0].power_w == pytest.approx(0.1)
