"""The channel emulator. It knows where everyone stands and never sees the plan."""

import math
from collections import defaultdict, deque

import msgspec
import numpy as np

from skyveil.arrays import Floats
from skyveil.bursts import from_bytes, gaussian_noise, mean_power_w
from skyveil.messages import Burst, Capture, Emission, Message, Pose, Silence
from skyveil.radio_model import air_gain, ground_gain
from skyveil.scenario import Scenario
from skyveil.seeding import stream

POSE_DELAY_S = 0.25
"""A sounding is mixed this long after its instant, so that poses from both sides have come."""
_POSES_KEPT = 400


class ChannelEmulator:
    """A listener hears one sounding: all that is on its channel at the end of its window."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self._radio, self._seed = scenario.radio, seed
        self._ground_m = {
            node.name: np.array([*node.position_m, 0.0])
            for node in (*scenario.users, *scenario.eavesdroppers)
        }
        self._poses: defaultdict[str, deque[Pose]] = defaultdict(lambda: deque(maxlen=_POSES_KEPT))
        self._pending: list[Burst] = []
        self._due_s = math.inf

    def step(self, now_s: float, inputs: list[Message]) -> list[Message]:
        outputs: list[Message] = []
        for message in inputs:
            match message:
                case Pose():
                    self._poses[message.node].append(message)
                case Burst():
                    self._pending.append(message)
                    self._due_s = min(self._due_s, message.operation.end_s)
                case Silence():
                    outputs += self._cut(message)
        while self._due_s + POSE_DELAY_S <= now_s:
            outputs += self._resolve(self._due_s)
        return outputs

    def _cut(self, silence: Silence) -> list[Message]:
        kept, emissions = [], list[Message]()
        for burst in self._pending:
            if burst.node != silence.node or burst.operation.end_s <= silence.at_s:
                kept.append(burst)
            elif burst.samples and burst.operation.start_s < silence.at_s:
                emissions.append(msgspec.structs.replace(_emission(burst), end_s=silence.at_s))
        self._pending = kept
        return emissions

    def _resolve(self, at_s: float) -> list[Message]:
        on_air = defaultdict(list)
        for burst in self._pending:
            if burst.samples and burst.operation.start_s < at_s:
                on_air[burst.operation.task.channel].append(burst)
        ending = [burst for burst in self._pending if burst.operation.end_s <= at_s]
        self._pending = [burst for burst in self._pending if burst.operation.end_s > at_s]
        self._due_s = min((burst.operation.end_s for burst in self._pending), default=math.inf)
        places_m = self._ground_m | {name: self._position_m(name, at_s) for name in self._poses}
        return [
            _emission(burst)
            if burst.samples
            else self._capture(burst, on_air[burst.operation.task.channel], places_m)
            for burst in ending
        ]

    def _capture(
        self, listener: Burst, on_air: list[Burst], places_m: dict[str, Floats]
    ) -> Capture:
        task, radio = listener.operation.task, self._radio
        rng = stream(self._seed, "channel", listener.node, task.slot, task.channel)
        received = gaussian_noise(rng) * np.float32(math.sqrt(radio.noise_w))
        for burst in sorted(on_air, key=lambda burst: burst.node):
            distance_m = np.array(math.dist(places_m[burst.node], places_m[listener.node]))
            if burst.node in self._ground_m and listener.node in self._ground_m:
                gain = ground_gain(radio, distance_m) * rng.exponential()
            else:
                gain = air_gain(radio, distance_m**2)
            if burst.operation.task.action == "jam" and listener.node not in self._ground_m:
                gain = gain * radio.jam_residue
            turn = np.exp(2j * np.pi * rng.random())
            received += from_bytes(burst.samples) * np.complex64(math.sqrt(gain) * turn)
        return Capture(listener.node, task.slot, task.channel, received.tobytes())

    def _position_m(self, name: str, at_s: float) -> Floats:
        after = before = self._poses[name][-1]
        for before in reversed(self._poses[name]):
            if before.time_s <= at_s:
                break
            after = before
        share = (
            (at_s - before.time_s) / (after.time_s - before.time_s) if after is not before else 0
        )
        return np.add(before.position_m, share * np.subtract(after.position_m, before.position_m))


def _emission(burst: Burst) -> Emission:
    operation, power_w = burst.operation, mean_power_w(from_bytes(burst.samples))
    task = operation.task
    return Emission(
        burst.node, task.slot, task.channel, power_w, operation.start_s, operation.end_s
    )
