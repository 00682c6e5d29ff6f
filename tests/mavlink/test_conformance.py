"""One set of expectations for the real firmware and for the embedded vehicle that imitates it."""

import itertools
import math
import time
from contextlib import ExitStack

import pytest

from builders import loop_plan
from skyveil.mavlink import commands, missions
from skyveil.mavlink.codec import mav
from skyveil.mavlink.firmware import Mode
from skyveil.mavlink.session import Session
from skyveil.messages import Mavlink
from skyveil.trajectory import Motion
from skyveil_ground.mission.items import fence_items, mission_items
from skyveil_launch.profiles import PROFILES
from skyveil_launch.testbed import Host
from skyveil_onboard.navigation import Navigation

FENCE_M = [[-80, -130], [50, -130], [50, -20], [-80, -20]]
PLAN = loop_plan(flight={"fence_m": FENCE_M, "keep_out": [{"centre_m": [35, -35], "radius_m": 5}]})
ITEMS = mission_items(PLAN.scenario, PLAN.position_m[0])
PX4S, ARDUPILOTS = ["embedded-px4", "px4-sih"], ["embedded-ardupilot", "ardupilot"]
TICK_S = 0.05


def on(vehicles):
    return pytest.mark.parametrize("bench", vehicles, indirect=True)


class Bench:
    """One vehicle, and a session on its companion link."""

    def __init__(self, drone, uav, px4):
        self.px4, self.pad_m = px4, uav.start_m
        self.session = Session(drone.config.system_id, onboard=True)
        self.navigation = Navigation(self.session, (47.397742, 8.545594, 488), 0)
        self.target = None
        self.heard = []
        self._port = drone.companion_port
        self._vehicle = drone.node and Host(drone.node, {}, drone.node_ports)
        self._ticks, self._zero_s = itertools.count(), time.monotonic()
        self.run(self.session.connect())

    def run(self, exchange):
        while True:
            if self._vehicle:
                now_s = next(self._ticks) * TICK_S
                self._vehicle.step(now_s)
            else:
                time.sleep(TICK_S)
                now_s = time.monotonic() - self._zero_s
            self.session.receive(now_s, [each.data for each in self._port.receive()])
            self.heard += self.session.inbox
            self.navigation.update()
            try:
                next(exchange)
            except StopIteration as stop:
                return stop.value
            finally:
                if self.target:
                    self.navigation.steer(self.target)
                if data := self.session.take_outgoing():
                    self._port.send(now_s, Mavlink("", data))

    def wait(self, timeout_s, until=bool):
        return self.run(self.session.wait(timeout_s, until))

    def command(self, *words):
        return self.run(commands.command(self.session, *words))

    def replies_to(self, packet, message_id):
        self.heard.clear()
        self.session.send(packet)
        self.wait(0.2)
        return [each for each in self.heard if each.get_msgId() == message_id]

    def prepare(self):
        session = self.session
        self.run(missions.upload(session, fence_items(PLAN), missions.FENCE))
        self.run(commands.set_stream_rate(session, mav.MAVLINK_MSG_ID_SYS_STATUS, 2))
        self.run(commands.set_stream_rate(session, mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT, 10))
        assert self.wait(120, lambda: session.can_arm)
        self.run(commands.request_message(session, mav.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN))

    def arm(self):
        self.prepare()
        self.target = Motion((*self.pad_m, 0)) if self.px4 else None
        self.run(commands.set_mode(self.session, Mode.SETPOINTS))
        self.run(commands.set_armed(self.session, True))

    def take_off(self):
        self.arm()
        if self.px4:
            self.target = Motion((*self.pad_m, 5))
        else:
            self.run(commands.take_off(self.session, 5))
        assert self.wait(20, lambda: self.navigation.position_m[2] > 4.5)

    def off_by_m(self, *position_m):
        return math.dist(self.navigation.position_m, position_m)


@pytest.fixture
def bench(request, tmp_path, need_firmware):
    need_firmware(request.param)
    profile = PROFILES.get(request.param, PROFILES["embedded"])
    # Embedded fleets alternate between the flavours, starting with PX4.
    count = 1 + (request.param == "embedded-ardupilot")
    scenario = PLAN.scenario.model_copy(update={"uavs": PLAN.scenario.uavs[:count]})
    with ExitStack() as stack:
        drone = profile.start(scenario, 0, tmp_path, stack)[-1]
        yield Bench(drone, scenario.uavs[-1], request.param in PX4S)


def count_of(bench, count):
    return mav.MAVLink_mission_count_message(*bench.session.target, count, missions.MISSION)


@on(PX4S + ARDUPILOTS)
def test_unknown_command_is_unsupported(bench):
    bench.wait(3)
    assert bench.command(mav.MAV_CMD_USER_5) == mav.MAV_RESULT_UNSUPPORTED


@on(PX4S + ARDUPILOTS)
def test_arming_is_refused_before_a_position_fix(bench):
    assert bench.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1) != mav.MAV_RESULT_ACCEPTED
    assert not bench.wait(2, lambda: bench.session.armed)


@on(PX4S + ARDUPILOTS)
def test_outside_the_fence_ardupilot_refuses_to_arm_and_px4_drops_the_fence(bench):
    bench.prepare()
    elsewhere = [item._replace(lat_e7=item.lat_e7 + 50_000) for item in fence_items(PLAN)]
    bench.run(missions.upload(bench.session, elsewhere, missions.FENCE))
    bench.wait(5)
    assert bench.session.can_arm == bench.px4
    result = bench.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)
    assert result == (mav.MAV_RESULT_ACCEPTED if bench.px4 else mav.MAV_RESULT_FAILED)


@on(PX4S + ARDUPILOTS)
def test_mission_reads_back_and_only_ardupilot_prefixes_its_home(bench):
    bench.prepare()
    bench.run(missions.upload(bench.session, ITEMS, missions.MISSION))
    stored = bench.run(missions.download(bench.session, missions.MISSION))
    assert len(stored) == len(ITEMS) + (not bench.px4)
    assert stored[0].alt_m == pytest.approx(10 if bench.px4 else 488, abs=2)


@on(PX4S + ARDUPILOTS)
def test_oversized_mission_and_local_frame_are_refused(bench):
    bench.wait(5)
    acks = bench.replies_to(count_of(bench, 30_000), mav.MAVLINK_MSG_ID_MISSION_ACK)
    assert [ack.type for ack in acks] == [mav.MAV_MISSION_NO_SPACE]
    local = [item._replace(frame=mav.MAV_FRAME_BODY_FRD) for item in ITEMS]
    result = bench.run(missions.send_items(bench.session, local, missions.MISSION))
    assert result == mav.MAV_MISSION_UNSUPPORTED_FRAME


@on(PX4S + ARDUPILOTS)
def test_repeated_item_is_ignored_by_px4_and_objected_to_by_ardupilot(bench):
    bench.wait(5)
    assert bench.replies_to(count_of(bench, 2), mav.MAVLINK_MSG_ID_MISSION_REQUEST)
    answers = []
    for index in (0, 0, 1):
        item = ITEMS[index].packet(bench.session.target, index, missions.MISSION)
        answers.append([a.type for a in bench.replies_to(item, mav.MAVLINK_MSG_ID_MISSION_ACK)])
    objection = [] if bench.px4 else [mav.MAV_MISSION_INVALID_SEQUENCE]
    assert answers == [[], objection, [mav.MAV_MISSION_ACCEPTED]]


@on(PX4S)
def test_px4_keeps_its_heartbeat_rate(bench):
    result = bench.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAVLINK_MSG_ID_HEARTBEAT, 2e5)
    assert result == mav.MAV_RESULT_FAILED


@on(PX4S)
def test_px4_does_not_arm_in_offboard_without_setpoints(bench):
    bench.prepare()
    bench.run(commands.set_mode(bench.session, Mode.SETPOINTS))
    assert bench.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1) == mav.MAV_RESULT_TEMPORARILY_REJECTED


@on(ARDUPILOTS)
def test_ardupilot_streams_nothing_unasked(bench):
    bench.wait(15)
    assert mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT not in bench.session.latest


@on(ARDUPILOTS)
def test_ardupilot_refuses_take_off_when_disarmed(bench):
    bench.prepare()
    bench.run(commands.set_mode(bench.session, Mode.SETPOINTS))
    assert bench.run(commands.take_off(bench.session, 5)) == mav.MAV_RESULT_FAILED


@on(ARDUPILOTS)
def test_ardupilot_stays_down_when_a_setpoint_replaces_the_take_off(bench):
    bench.arm()
    bench.target = Motion((*bench.pad_m, 5))
    assert bench.run(commands.take_off(bench.session, 5)) == mav.MAV_RESULT_ACCEPTED
    assert not bench.wait(8, lambda: bench.navigation.position_m[2] > 1)


@on(ARDUPILOTS)
def test_ardupilot_discards_setpoints_outside_the_fence(bench):
    bench.take_off()
    bench.target = Motion((bench.pad_m[0], -140, 5))
    bench.wait(5)
    assert bench.off_by_m(*bench.pad_m, 5) < 1.5


@on(PX4S + ARDUPILOTS)
def test_idle_vehicle_disarms_after_ten_seconds(bench):
    bench.arm()
    bench.target = Motion((*bench.pad_m, -1)) if bench.px4 else None
    assert not bench.wait(7, lambda: not bench.session.armed)
    assert bench.wait(9, lambda: not bench.session.armed)


@on(PX4S + ARDUPILOTS)
def test_flies_to_a_point_refuses_to_disarm_holds_without_setpoints_and_lands(bench):
    session, there_m = bench.session, (bench.pad_m[0] + 12, bench.pad_m[1] + 9, 7)
    bench.take_off()
    bench.target = Motion(there_m)
    bench.wait(12)
    assert bench.off_by_m(*there_m) < 1
    assert bench.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 0) != mav.MAV_RESULT_ACCEPTED

    bench.target = None
    bench.wait(5)
    assert session.in_mode(Mode.HOLD if bench.px4 else Mode.SETPOINTS)
    assert bench.off_by_m(*there_m) < 1.5

    bench.run(commands.set_mode(session, Mode.LAND))
    assert bench.wait(40, lambda: not session.armed)
    assert math.dist(bench.navigation.position_m[:2], there_m[:2]) < 1.5
