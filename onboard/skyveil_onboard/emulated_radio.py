"""A radio whose antenna is a ZeroMQ socket to the channel emulator."""

from skyveil.bursts import estimate_sinr, from_bytes, gaussian_noise, pilots, with_power
from skyveil.messages import Burst, Capture, Measurement, Message, Operate, RadioTask, Silence
from skyveil.ports import Port
from skyveil.seeding import stream


class EmulatedRadio:
    """A port that takes an agent's radio commands and gives it measurements."""

    def __init__(self, name: str, seed: int, air: Port) -> None:
        self._name, self._seed, self._air = name, seed, air

    def send(self, now_s: float, message: Operate | Silence) -> None:
        if isinstance(message, Operate):
            self._air.send(now_s, Burst(self._name, message, self._sounding(message.task)))
        else:
            self._air.send(now_s, message)

    def receive(self) -> list[Message]:
        return [
            Measurement(
                self._name,
                capture.slot,
                capture.channel,
                estimate_sinr(from_bytes(capture.samples), capture.channel),
            )
            for capture in self._air.receive()
            if isinstance(capture, Capture)
        ]

    def _sounding(self, task: RadioTask) -> bytes:
        match task.action:
            case "send":
                return with_power(pilots(task.channel), task.power_w).tobytes()
            case "jam":
                noise = gaussian_noise(stream(self._seed, "jam", self._name, task.slot))
                return with_power(noise, task.power_w).tobytes()
            case "listen":
                return b""
