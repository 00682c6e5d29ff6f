"""Mission control: the ground station's node."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from skyveil.mavlink import missions
from skyveil.mavlink.session import Exchange, ProtocolError, Session
from skyveil.messages import (
    Abort,
    Event,
    Finished,
    Launch,
    Mavlink,
    Message,
    Outcome,
    Phase,
    Recall,
    Start,
    Status,
    Telemetry,
)
from skyveil.pace import STILL_RAD, Pace
from skyveil.plan import Plan
from skyveil_ground.mission.items import fence_items, mission_items
from skyveil_ground.mission.monitor import Monitor
from skyveil_ground.mission.schedules import split

ANSWER_WITHIN_S = 10.0
READY_WITHIN_S = 300.0
CONFIRM_START_WITHIN_S = 1.5
MONITOR_EVERY_S = 0.5
SLOWEST_VERTICAL_MPS = 0.4


class _Stop(Exception):
    """The mission ends early."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


class MissionControl:
    """Each drone's MAVLink link bears the drone's name."""

    def __init__(self, plan: Plan, system_ids: Mapping[str, int]) -> None:
        self.stage = "Starting"
        self._plan = plan
        self._schedules = {schedule.node: schedule for schedule in split(plan)}
        self._sessions = {name: Session(id_, onboard=False) for name, id_ in system_ids.items()}
        self._monitor = Monitor(plan)
        self._statuses: dict[str, Status] = {}
        self._telemetry: dict[str, Telemetry] = {}
        self._abort: Abort | None = None
        self._pace: Pace | None = None
        self._now_s = self._monitored_s = 0.0
        self._outputs: list[Message] = []
        self._script = self._mission()

    @property
    def share_flown(self) -> float:
        schedule_s = self._pace.place(self._now_s).schedule_s if self._pace else 0
        return min(max(schedule_s / self._plan.scenario.duration_s, 0), 1)

    def airborne(self) -> tuple[str, ...]:
        return tuple(name for name, session in self._sessions.items() if session.armed)

    def step(self, now_s: float, inputs: list[Message]) -> list[Message]:
        self._now_s, self._outputs = now_s, []
        datagrams = defaultdict(list)
        for message in inputs:
            match message:
                case Telemetry():
                    self._telemetry[message.node] = message
                case Status():
                    self._statuses[message.node] = message
                case Mavlink():
                    datagrams[message.link].append(message.data)
                case Abort():
                    self._abort = self._abort or message
        for name, session in self._sessions.items():
            session.receive(now_s, datagrams[name])
        next(self._script, None)
        for name, session in self._sessions.items():
            if data := session.take_outgoing():
                self._outputs.append(Mavlink(name, data))
        return self._outputs

    def _mission(self) -> Exchange[None]:
        stop = None
        try:
            yield from self._prepare()
            yield from self._fly()
        except _Stop as raised:
            stop = raised
            if not self._halting():
                self._announce(f"Radios off, recalling the fleet: {stop.reason}")
                pace = self._pace
                self._recall(self._monitor.way_home(pace, self._now_s) if pace else None)
        trouble = yield from self._come_down()
        if trouble and not (stop and stop.outcome == "failed"):
            stop = _Stop("failed", trouble)
        self._announce("Finished")
        outcome: Outcome = stop.outcome if stop else "completed"
        self._outputs.append(Finished(outcome, stop.reason if stop else None, self.airborne()))

    def _come_down(self) -> Exchange[str | None]:
        """Returns the first thing that went wrong on the way."""
        within_s = self._plan.scenario.duration_s + self._vertical_s()
        began_s, trouble = self._now_s, None
        # The last soundings are still on their way when the slots end.
        while not self._all_down() or self._now_s < began_s + 1:
            conflict = self._halt_if_in_conflict()
            trouble = trouble or conflict or self._problem()
            if self._now_s > began_s + within_s:
                return trouble or f"not all drones landed within {within_s:.0f} s"
            yield
        return trouble

    def _prepare(self) -> Exchange[None]:
        agents, status = self._schedules, self._statuses
        yield from self._await(agents, status.__contains__, ANSWER_WITHIN_S, "has no agent")
        self._outputs += agents.values()
        digests = {name: schedule.digest() for name, schedule in agents.items()}
        yield from self._await(
            agents,
            lambda name: status[name].schedule_digest == digests[name],
            ANSWER_WITHIN_S,
            "did not confirm its schedule",
        )

        self._announce("Uploading fences and missions")
        uploads = {
            uav.name: self._upload(index, self._sessions[uav.name])
            for index, uav in enumerate(self._plan.scenario.uavs)
        }

        def uploaded(name: str) -> bool:
            try:
                return next(uploads[name], True) is True
            except ProtocolError as error:
                raise _Stop("failed", f"{name} {error}") from None

        yield from self._await(uploads, uploaded, READY_WITHIN_S, "did not take its mission")
        self._announce("Waiting for pre-arm checks")
        yield from self._await_phase(Phase.READY, READY_WITHIN_S)

    def _upload(self, uav: int, session: Session) -> Exchange[None]:
        yield from session.connect()
        yield from missions.upload(session, fence_items(self._plan), missions.FENCE)
        items = mission_items(self._plan.scenario, self._plan.position_m[uav])
        yield from missions.upload(session, items, missions.MISSION)

    def _fly(self) -> Exchange[None]:
        scenario = self._plan.scenario
        self._announce("Taking off")
        self._outputs += map(Launch, self._sessions)
        yield from self._await_phase(Phase.IN_PLACE, self._vertical_s())

        # The smoothed path leaves rest half a slot early; by then everyone must have confirmed.
        start_s = float(math.ceil(self._now_s + CONFIRM_START_WITHIN_S + 0.5 + scenario.slot_s / 2))
        self._pace = Pace(start_s)
        self._outputs += [Start(name, start_s) for name in self._schedules]
        yield from self._await(
            self._schedules,
            lambda name: self._statuses[name].start_s == start_s,
            CONFIRM_START_WITHIN_S,
            "did not confirm the start",
        )
        self._announce("Flying the plan")
        while self._now_s < start_s + scenario.duration_s:
            if conflict := self._halt_if_in_conflict():
                raise _Stop("failed", conflict)
            self._stop_if_needed()
            yield
        self._announce("Landing")

    def _await(
        self, names: Iterable[str], done: Callable[[str], bool], within_s: float, otherwise: str
    ) -> Exchange[None]:
        deadline_s = self._now_s + within_s
        while True:
            self._stop_if_needed()
            if not (late := [name for name in names if not done(name)]):
                return
            if self._now_s >= deadline_s:
                raise _Stop("failed", f"{', '.join(late)} {otherwise} within {within_s:.0f} s")
            yield

    def _await_phase(self, phase: Phase, within_s: float) -> Exchange[None]:
        return self._await(
            self._sessions, lambda name: self._phase(name) == phase, within_s, f"was not {phase}"
        )

    def _stop_if_needed(self) -> None:
        if problem := self._problem():
            raise _Stop("failed", problem)
        if self._abort:
            raise _Stop("aborted", self._abort.reason)

    def _problem(self) -> str | None:
        statuses = self._statuses.values()
        return next((f"{each.node} {each.problem}" for each in statuses if each.problem), None)

    def _halt_if_in_conflict(self) -> str | None:
        pace = self._pace
        due = self._now_s - self._monitored_s >= MONITOR_EVERY_S
        if not (due and pace) or self._halting():
            return None
        self._monitored_s = self._now_s
        following = (Phase.IN_PLACE, Phase.FLYING)
        adrift = [name for name in self._sessions if self._phase(name) not in following]
        if not (pair := self._monitor.conflict(pace, self._now_s, self._telemetry, adrift)):
            return None
        reason = f"{pair[0]} and {pair[1]} were about to come too close"
        self._announce(f"Radios off, halting to land: {reason}")
        self._recall(self._monitor.halt(pace, self._now_s))
        return reason

    def _halting(self) -> bool:
        return self._pace is not None and self._pace.goal_rad == STILL_RAD

    def _recall(self, pace: Pace | None) -> None:
        self._pace = pace
        # Users come before drones, so that none is heard after its jammer has stopped.
        self._outputs += [Recall(name, pace) for name in reversed(self._schedules)]

    def _phase(self, name: str) -> Phase:
        return self._statuses[name].phase if name in self._statuses else Phase.DOWN

    def _all_down(self) -> bool:
        return not self.airborne() and all(self._phase(n) == Phase.DOWN for n in self._sessions)

    def _vertical_s(self) -> float:
        return 90 + self._plan.scenario.flight.ceiling_m / SLOWEST_VERTICAL_MPS

    def _announce(self, stage: str) -> None:
        self.stage = stage
        self._outputs.append(Event(stage))
