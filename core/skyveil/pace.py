"""How the fleet's place in the schedule moves with the clock.

All drones share one pace. Slowing or reversing it keeps them in the formations that the checker
has passed, so a recalled fleet stays apart, inside the fence and out of the keep-out zones.
"""

import math
from typing import NamedTuple

from msgspec import Struct

ONWARD_RAD, STILL_RAD, BACK_RAD = 0.0, math.pi / 2, math.pi


class Place(NamedTuple):
    """Seconds into the schedule, with its first and second derivative by the clock."""

    schedule_s: float
    rate: float
    rate_per_s: float


class Pace(Struct, frozen=True):
    """From `at_s` the rate is the cosine of an angle that turns steadily to its goal.

    On a path of speed v and acceleration a, turning at a / v asks for at most 1.25 a.
    """

    at_s: float
    schedule_s: float = 0.0
    angle_rad: float = ONWARD_RAD
    goal_rad: float = ONWARD_RAD
    turn_rad_per_s: float = 1.0

    @property
    def steady_from_s(self) -> float:
        return self.at_s + abs(self.goal_rad - self.angle_rad) / self.turn_rad_per_s

    def place(self, now_s: float) -> Place:
        turned_until_s = min(max(now_s, self.at_s), self.steady_from_s)
        angle_rad = self._angle_rad(turned_until_s)
        rate = math.cos(angle_rad)
        turned_s = (math.sin(angle_rad) - math.sin(self.angle_rad)) / self._turn_rad_per_s
        return Place(
            self.schedule_s + turned_s + rate * (now_s - turned_until_s),
            rate,
            -math.sin(angle_rad) * self._turn_rad_per_s if now_s == turned_until_s else 0.0,
        )

    def turned(self, at_s: float, goal_rad: float, turn_rad_per_s: float) -> "Pace":
        """The pace that leaves this one smoothly at `at_s`."""
        angle_rad = self._angle_rad(min(max(at_s, self.at_s), self.steady_from_s))
        return Pace(at_s, self.place(at_s).schedule_s, angle_rad, goal_rad, turn_rad_per_s)

    @property
    def _turn_rad_per_s(self) -> float:
        return math.copysign(self.turn_rad_per_s, self.goal_rad - self.angle_rad)

    def _angle_rad(self, time_s: float) -> float:
        return self.angle_rad + self._turn_rad_per_s * (time_s - self.at_s)
