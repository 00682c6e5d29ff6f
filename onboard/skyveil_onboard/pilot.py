"""Flies one drone through its autopilot: prepare, take off, follow the schedule, land."""

import math
from collections.abc import Iterable, Iterator

from skyveil.mavlink import commands
from skyveil.mavlink.codec import mav
from skyveil.mavlink.firmware import Mode
from skyveil.mavlink.session import Exchange, ProtocolError, Session
from skyveil.messages import (
    Launch,
    Mavlink,
    Message,
    Order,
    Phase,
    Recall,
    Schedule,
    Start,
    Telemetry,
    VehicleConfig,
)
from skyveil.pace import Pace
from skyveil.trajectory import Trajectory
from skyveil_onboard.follower import Course, hover, straight_course
from skyveil_onboard.navigation import Navigation

AUTOPILOT_LINK = "autopilot"
STREAMS_HZ = {
    mav.MAVLINK_MSG_ID_SYS_STATUS: 2,
    mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 20,
}
READY_WITHIN_S = 120.0
PAD_WITHIN_M = 3.0
IN_PLACE_WITHIN_M = 1.0
OFF_COURSE_M = 5.0
STALE_AFTER_S = 1.0
LIFT_OFF_M = 3.0
SETTLE_S = 1.5


class Pilot:
    def __init__(self, name: str, vehicle: VehicleConfig) -> None:
        self.phase = Phase.PREPARING
        self.problem: str | None = None
        """The first thing that went wrong."""
        self._name, self._drag_per_s = name, vehicle.drag_per_s
        self._session = Session(vehicle.system_id, onboard=True)
        self._script: Iterator[None] = iter(())
        self._navigation: Navigation | None = None
        self._course: Course | None = None
        """What setpoints are streamed from, if any."""
        self._in_control = False
        self._launched = False
        self._pace: Pace | None = None

    def obey(self, order: Order) -> None:
        match order:
            case Schedule(route=route) if route:
                self._navigation = Navigation(self._session, route.origin, self._drag_per_s)
                trajectory = Trajectory(route.waypoints_m, order.slot_s)
                self._script = self._mission(self._navigation, trajectory)
            case Launch():
                self._launched = True
            case Start():
                self._pace = self._pace or Pace(order.start_s)
            case Recall():
                self._pace = order.pace or self._pace
                if self.phase not in (Phase.FLYING, Phase.LANDING, Phase.RELEASED, Phase.DOWN):
                    self._land()

    def step(self, now_s: float, datagrams: Iterable[bytes]) -> list[Message]:
        outputs: list[Message] = []
        self._session.receive(now_s, datagrams)
        navigation = self._navigation
        if navigation:
            if navigation.update() and self.phase != Phase.PREPARING:
                outputs.append(self._telemetry(navigation))
            if self._in_control:
                self._watch(navigation)
        try:
            next(self._script, None)
        except ProtocolError as error:
            self._report(str(error))
            if self.phase == Phase.LANDING:
                self._release()
            else:
                self._land()
        if navigation and self._course:
            navigation.steer(self._course.at(now_s + navigation.lead_s()))
        if data := self._session.take_outgoing():
            outputs.append(Mavlink(AUTOPILOT_LINK, data))
        return outputs

    def _watch(self, navigation: Navigation) -> None:
        session = self._session
        if not (session.armed and session.in_mode(Mode.SETPOINTS)):
            # A pilot or a failsafe has taken over, and is never fought.
            self._report(session.explain("left the mode that Skyveil flies in"))
            self._release()
        elif session.now_s - navigation.fix_s > STALE_AFTER_S:
            self._report(f"reported no position for {STALE_AFTER_S:g} s")
            self._land()
        elif self.phase == Phase.FLYING and self._course:
            wanted_m = self._course.at(navigation.fix_s).position_m
            if math.dist(navigation.position_m, wanted_m) > OFF_COURSE_M:
                self._report(f"is more than {OFF_COURSE_M:g} m off course")

    def _report(self, problem: str) -> None:
        self.problem = self.problem or problem

    def _land(self) -> None:
        """Drop what is under way and come straight down. One that Skyveil never armed is left."""
        if self.phase in (Phase.PREPARING, Phase.READY):
            self._release()
        else:
            self.phase, self._in_control, self._script = Phase.LANDING, False, self._landing()

    def _release(self) -> None:
        """Send nothing more, and wait for the drone to be disarmed."""
        self._course = None
        self.phase, self._in_control, self._script = Phase.RELEASED, False, self._until_down()

    def _mission(self, navigation: Navigation, trajectory: Trajectory) -> Exchange[None]:
        session = self._session
        first_m = trajectory.at(trajectory.begin_s).position_m
        yield from self._prepare(navigation, first_m[:2])
        self.phase = Phase.READY
        yield from session.wait(math.inf, lambda: self._launched)

        self.phase = Phase.TAKING_OFF
        yield from self._lift_off(navigation, min(LIFT_OFF_M, first_m[2]))
        climb = self._course = straight_course(navigation.position_m, first_m, session.now_s)
        yield from session.wait(math.inf, lambda: climb.is_over(session.now_s))
        yield from session.require(
            30,
            lambda: math.dist(navigation.position_m, first_m) < IN_PLACE_WITHIN_M,
            "did not reach its start point",
        )
        self.phase = Phase.IN_PLACE
        yield from session.wait(math.inf, lambda: self._pace)

        self.phase = Phase.FLYING
        while self._pace:
            self._course = Course(trajectory, self._pace)
            if self._course.is_over(session.now_s):
                break
            yield
        yield from session.wait(SETTLE_S)
        self._land()

    def _prepare(self, navigation: Navigation, pad_m: tuple[float, float]) -> Exchange[None]:
        session = self._session
        yield from session.connect()
        if session.armed:
            raise ProtocolError("is already armed; land and disarm it")
        for message_id, rate_hz in STREAMS_HZ.items():
            yield from commands.set_stream_rate(session, message_id, rate_hz)
        yield from session.require(
            READY_WITHIN_S, lambda: session.can_arm, "failed its pre-arm checks"
        )
        yield from commands.request_message(session, mav.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN)
        off_pad_m = math.dist(navigation.position_m[:2], pad_m)
        if off_pad_m > PAD_WITHIN_M:
            raise ProtocolError(f"stands {off_pad_m:.1f} m from its start point; move it there")

    def _lift_off(self, navigation: Navigation, height_m: float) -> Exchange[None]:
        session = self._session
        if not session.firmware.takes_off_by_command:
            self._course = hover(navigation.position_m)
            yield from session.wait(SETTLE_S)
        yield from commands.set_mode(session, Mode.SETPOINTS)
        yield from commands.set_armed(session, True)
        self._in_control = True
        if session.firmware.takes_off_by_command:
            # A setpoint sent before it is up would replace the take-off.
            yield from commands.take_off(session, height_m)
        else:
            self._course = hover((*navigation.position_m[:2], height_m))
        yield from session.require(
            20, lambda: navigation.position_m[2] > 0.85 * height_m, "did not take off"
        )

    def _landing(self) -> Exchange[None]:
        session = self._session
        # An arming command may still be on its way, so one more heartbeat must show the outcome.
        if (yield from session.wait(commands.CONFIRM_WITHIN_S, lambda: session.armed)):
            yield from commands.set_mode(session, Mode.LAND)
        self._course = None
        yield from self._until_down()

    def _until_down(self) -> Exchange[None]:
        yield from self._session.wait(math.inf, lambda: not self._session.armed)
        self.phase = Phase.DOWN

    def _telemetry(self, navigation: Navigation) -> Telemetry:
        status = self._session.latest.get(mav.MAVLINK_MSG_ID_SYS_STATUS)
        percent = status.battery_remaining if status else -1
        return Telemetry(
            self._name,
            navigation.fix_s,
            navigation.position_m,
            navigation.velocity_mps,
            self._session.armed,
            percent / 100 if percent >= 0 else None,
        )
