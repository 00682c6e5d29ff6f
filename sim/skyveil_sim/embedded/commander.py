"""Modes, arming rules and failsafes, as the SITL parameter sets configure them."""

import math

from skyveil.arrays import Vector
from skyveil.mavlink.firmware import PX4, Firmware, Mode
from skyveil.trajectory import Motion
from skyveil_sim.embedded.airframe import Airframe
from skyveil_sim.embedded.fence import Fence

FIX_AFTER_S = 2.0
IDLE_DISARM_S = 10.0
LANDED_DISARM_S = 2.0
SETPOINTS_LOST_S = 1.0
LAND_AT_BATTERY_SHARE = 0.05
RETURN_MPS = 5.0
LAND_SLOWLY_BELOW_M = 5.0


class Commander:
    def __init__(self, firmware: Firmware, airframe: Airframe) -> None:
        self.mode, self.armed = Mode.HOLD, False
        self._fence: Fence | None = None
        self.home_m = airframe.estimate_m
        self.warnings: list[str] = []
        self._px4, self._airframe = firmware is PX4, airframe
        self._now_s = self._busy_s = 0.0
        self._setpoint_s = -math.inf
        self._setpoint = self._hold = Motion(self.home_m)
        self._has_flown = self._taking_off = self._breached = False

    @property
    def has_fix(self) -> bool:
        return self._now_s >= FIX_AFTER_S

    def set_fence(self, fence: Fence) -> None:
        # PX4 acknowledges and stores a fence that leaves home out, and then does not enforce it.
        self._fence = None if self._px4 and not fence.allows(self.home_m) else fence

    def arming_refusal(self) -> str | None:
        if not self.has_fix:
            return "no position estimate"
        if not self._allows(self._airframe.estimate_m):
            return "outside the fence"
        if self._airframe.battery_share <= LAND_AT_BATTERY_SHARE:
            return "battery empty"
        if self._px4 and self.mode == Mode.SETPOINTS and self._setpoints_lost():
            return "no setpoints"
        return "mode is not armable" if self.mode in (Mode.LAND, Mode.RETURN) else None

    def set_armed(self, armed: bool) -> bool:
        if armed == self.armed:
            return True
        if armed and (refusal := self.arming_refusal()):
            self.warnings.append(f"Arming denied: {refusal}")
            return False
        if not (armed or self._airframe.landed):
            self.warnings.append("Disarming denied: in flight")
            return False
        self.armed, self._busy_s = armed, self._now_s
        self._has_flown = self._taking_off = False
        self.home_m = self._airframe.estimate_m if armed else self.home_m
        return True

    def set_mode(self, mode: Mode) -> bool:
        if self._px4 and self.armed and mode == Mode.SETPOINTS and self._setpoints_lost():
            return False
        if mode != self.mode:
            self.mode, self._hold = mode, Motion(self._airframe.estimate_m)
            if not self._px4:
                self._setpoint_s, self._taking_off = -math.inf, False
        return True

    def take_off(self, above_home_m: float) -> bool:
        """ArduPilot's take-off in Guided."""
        ready = self.armed and self.mode == Mode.SETPOINTS and self._airframe.landed
        if not (ready and above_home_m > 0):
            return False
        self._hold = Motion((*self.home_m[:2], self.home_m[2] + above_home_m))
        self._taking_off, self._setpoint_s = True, -math.inf
        return True

    def follow(self, setpoint: Motion) -> None:
        if self._px4 or (self.mode == Mode.SETPOINTS and self._allows(setpoint.position_m)):
            # On ArduPilot this ends a take-off, even one that has not left the ground.
            self._setpoint, self._setpoint_s, self._taking_off = setpoint, self._now_s, False

    def advance(self, dt_s: float) -> None:
        if self.armed:
            self._failsafes()
        self._airframe.advance(dt_s, self._target(dt_s) if self.armed else None)
        self._now_s += dt_s

    def _failsafes(self) -> None:
        if self._airframe.landed:
            descended = self._has_flown and self.mode in (Mode.LAND, Mode.RETURN)
            if self._now_s - self._busy_s > (LANDED_DISARM_S if descended else IDLE_DISARM_S):
                self.armed = False
            return
        self._has_flown, self._busy_s = True, self._now_s
        was_breached, self._breached = (
            self._breached,
            not self._allows(self._airframe.estimate_m),
        )
        if self._airframe.battery_share <= LAND_AT_BATTERY_SHARE:
            self._failsafe(Mode.LAND, "Battery empty")
        elif self._breached and not was_breached:
            self._failsafe(Mode.HOLD if self._px4 else Mode.RETURN, "Fence breached")
        elif self._px4 and self.mode == Mode.SETPOINTS and self._setpoints_lost():
            self._failsafe(Mode.HOLD, "Setpoints lost")

    def _failsafe(self, mode: Mode, cause: str) -> None:
        if self.mode != mode:
            self.warnings.append(cause)
            self.set_mode(mode)

    def _allows(self, position_m: Vector) -> bool:
        return self._fence is None or self._fence.allows(position_m)

    def _setpoints_lost(self) -> bool:
        return self._now_s - self._setpoint_s > SETPOINTS_LOST_S

    def _target(self, dt_s: float) -> Motion | None:
        here_m = self._airframe.estimate_m
        if self.mode == Mode.SETPOINTS:
            return self._setpoint_target(dt_s)
        if self.mode == Mode.HOLD:
            return None if self._airframe.landed else self._hold
        if self.mode == Mode.RETURN and (to_go_m := math.dist(here_m[:2], self.home_m[:2])) > 1:
            share = min(RETURN_MPS / to_go_m, 1)
            east_m, north_m = (
                a + (b - a) * share for a, b in zip(here_m[:2], self.home_m[:2], strict=True)
            )
            return Motion((east_m, north_m, self._hold.position_m[2]))
        over_m = self.home_m if self.mode == Mode.RETURN else self._hold.position_m
        sink_mps = 0.7 if here_m[2] - self.home_m[2] < LAND_SLOWLY_BELOW_M else 1.5
        return Motion((*over_m[:2], here_m[2]), (0, 0, -sink_mps))

    def _setpoint_target(self, dt_s: float) -> Motion | None:
        if self._px4:
            # It holds the position through the interval, while the vehicle moves on.
            ahead_s, velocity_mps = -dt_s / 2, self._airframe.velocity_mps
        elif self._airframe.landed and not self._taking_off:
            return None
        elif self._setpoints_lost():
            return self._hold
        else:
            ahead_s, velocity_mps = self._now_s - self._setpoint_s, [*self._setpoint.velocity_mps]
        east_m, north_m, up_m = (
            at_m + speed_mps * ahead_s
            for at_m, speed_mps in zip(self._setpoint.position_m, velocity_mps, strict=True)
        )
        self._hold = Motion((east_m, north_m, up_m))
        return self._setpoint._replace(position_m=self._hold.position_m)
