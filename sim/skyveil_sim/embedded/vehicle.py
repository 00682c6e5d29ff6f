"""An embedded vehicle's node: MAVLink on the outside, a commander and an airframe within."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from skyveil.mavlink.codec import Codec, Packet, mav
from skyveil.mavlink.commands import POSITION_VELOCITY_ACCELERATION
from skyveil.mavlink.firmware import PX4, Firmware
from skyveil.mavlink.missions import FENCE, Item
from skyveil.messages import Mavlink, Message, Pose
from skyveil.scenario import Origin
from skyveil.trajectory import Motion
from skyveil_sim.embedded.airframe import Airframe
from skyveil_sim.embedded.commander import Commander
from skyveil_sim.embedded.fence import Fence
from skyveil_sim.embedded.mission_store import PACKET_IDS, MissionStore

_ORIGIN_SPREAD_M = (20.0, 20.0, 3.0)
"""An estimator's origin is wherever it first had a fix, which need not be the pad."""


class Vehicle:
    def __init__(
        self,
        name: str,
        system_id: int,
        firmware: Firmware,
        airframe: Airframe,
        origin: Origin,
        links: Iterable[str],
        rng: np.random.Generator,
    ) -> None:
        self._name, self._firmware, self._airframe = name, firmware, airframe
        self._plane = origin.plane
        self._ground_amsl_m = origin.alt_m
        zero_m = (airframe.position_m + rng.uniform(-1, 1, 3) * _ORIGIN_SPREAD_M).tolist()
        self._zero = self._to_global(*zero_m)
        self._local = firmware.local_plane(self._zero[0] / 1e7, self._zero[1] / 1e7)
        self._boot_ms = int(rng.integers(5_000, 60_000))
        self.commander = Commander(firmware, airframe)
        lat_e7, lon_e7, alt_mm = self._to_global(*airframe.estimate_m)
        home = Item(mav.MAV_CMD_NAV_WAYPOINT, mav.MAV_FRAME_GLOBAL, lat_e7, lon_e7, alt_mm / 1000)
        self.store = MissionStore(firmware, home)
        self._now_s = 0.0
        self._links = {link: Codec(system_id, mav.MAV_COMP_ID_AUTOPILOT1) for link in links}
        self._reports: dict[int, Callable[[], Packet]] = {
            mav.MAVLINK_MSG_ID_HEARTBEAT: self._heartbeat,
            mav.MAVLINK_MSG_ID_SYS_STATUS: self._status,
            mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: self._position,
            mav.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN: self._origin,
        }
        # Unasked, ArduPilot sends nothing but heartbeats.
        unasked = [*self._reports][: 3 if firmware is PX4 else 1]
        self._every_s = {(link, id_): 1.0 for link in self._links.values() for id_ in unasked}
        self._due_s = dict.fromkeys(self._every_s, 0.0)

    def step(self, now_s: float, inputs: list[Message]) -> list[Message]:
        for message in inputs:
            if isinstance(message, Mavlink):
                link = self._links[message.link]
                for packet in filter(link.is_for_us, link.decode(message.data)):
                    self._handle(link, packet)
        self.commander.advance(now_s - self._now_s)
        self._now_s = now_s
        self.store.step(now_s)

        for (link, message_id), every_s in self._every_s.items():
            if now_s >= self._due_s[link, message_id] - 1e-6:
                self._due_s[link, message_id] = now_s + every_s
                self._report(link, message_id)
        east_m, north_m, up_m = self._airframe.position_m
        outputs: list[Message] = [Pose(self._name, now_s, (east_m, north_m, up_m))]
        for name, link in self._links.items():
            for warning in self.commander.warnings:
                link.send(
                    mav.MAVLink_statustext_message(mav.MAV_SEVERITY_WARNING, warning.encode())
                )
            if data := link.take_outgoing():
                outputs.append(Mavlink(name, data))
        self.commander.warnings.clear()
        return outputs

    def _handle(self, link: Codec, packet: Packet) -> None:
        if packet.get_msgId() == mav.MAVLINK_MSG_ID_SET_POSITION_TARGET_LOCAL_NED:
            self._follow(packet)
        elif packet.get_msgId() in PACKET_IDS:
            fence = self.store.items[FENCE]
            self.store.handle(self._now_s, link, packet)
            if self.store.items[FENCE] is not fence:
                self.commander.set_fence(Fence(self.store.items[FENCE], self._plane))
        elif packet.get_msgId() == mav.MAVLINK_MSG_ID_COMMAND_LONG:
            sender = packet.get_srcSystem(), packet.get_srcComponent()
            result = self._obey(link, packet)
            link.send(mav.MAVLink_command_ack_message(packet.command, result, 0, 0, *sender))

    def _follow(self, packet: Packet) -> None:
        """Of all kinds of setpoint, only position with velocity and acceleration is modelled."""
        velocity_mps = (packet.vy, packet.vx, -packet.vz)
        accel_mps2 = (packet.afy, packet.afx, -packet.afz)
        if (
            packet.coordinate_frame == mav.MAV_FRAME_LOCAL_NED
            and packet.type_mask & ~POSITION_VELOCITY_ACCELERATION == 0
            and math.hypot(packet.x, packet.y, packet.z, *velocity_mps, *accel_mps2) < 1e5
        ):
            east_m, north_m = self._plane.from_geodetic(
                *self._local.to_geodetic(packet.y, packet.x)
            )
            up_m = self._zero[2] / 1000 - packet.z - self._ground_amsl_m
            self.commander.follow(Motion((east_m, north_m, up_m), velocity_mps, accel_mps2))

    def _obey(self, link: Codec, packet: Packet) -> int:
        px4, commander = self._firmware is PX4, self.commander
        done = True
        match packet.command:
            case mav.MAV_CMD_SET_MESSAGE_INTERVAL if packet.param1 in self._reports:
                if px4 and packet.param1 == mav.MAVLINK_MSG_ID_HEARTBEAT:
                    return int(mav.MAV_RESULT_FAILED)
                stream = link, int(packet.param1)
                self._every_s[stream] = packet.param2 / 1e6 or 1.0
                self._due_s[stream] = math.inf if packet.param2 < 0 else 0.0
            case mav.MAV_CMD_REQUEST_MESSAGE if packet.param1 in self._reports:
                self._report(link, int(packet.param1))
            case mav.MAV_CMD_DO_SET_MODE:
                asked = (packet.param2, packet.param3 if px4 else 0)
                modes = [mode for mode, params in self._firmware.modes.items() if params == asked]
                done = bool(modes) and commander.set_mode(modes[0])
            case mav.MAV_CMD_COMPONENT_ARM_DISARM:
                done = commander.set_armed(packet.param1 == 1)
            case mav.MAV_CMD_NAV_TAKEOFF if not px4:
                done = commander.take_off(packet.param7)
            case _:
                return int(mav.MAV_RESULT_UNSUPPORTED)
        refused = mav.MAV_RESULT_TEMPORARILY_REJECTED if px4 else mav.MAV_RESULT_FAILED
        return int(mav.MAV_RESULT_ACCEPTED if done else refused)

    def _report(self, link: Codec, message_id: int) -> None:
        needs_no_fix = (mav.MAVLINK_MSG_ID_HEARTBEAT, mav.MAVLINK_MSG_ID_SYS_STATUS)
        if self.commander.has_fix or message_id in needs_no_fix:
            link.send(self._reports[message_id]())

    def _heartbeat(self) -> Packet:
        armed = self.commander.armed
        return mav.MAVLink_heartbeat_message(
            mav.MAV_TYPE_QUADROTOR,
            self._firmware.autopilot,
            mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mav.MAV_MODE_FLAG_SAFETY_ARMED * armed,
            self._firmware.custom_mode(self.commander.mode),
            mav.MAV_STATE_ACTIVE if armed else mav.MAV_STATE_STANDBY,
            3,
        )

    def _status(self) -> Packet:
        check, share = mav.MAV_SYS_STATUS_PREARM_CHECK, self._airframe.battery_share
        health = 0 if self.commander.arming_refusal() else check
        battery = (round(14_000 + 2_800 * share), -1, round(100 * share))
        return mav.MAVLink_sys_status_message(check, check, health, 0, *battery, 0, 0, 0, 0, 0, 0)

    def _position(self) -> Packet:
        estimate_m = self._airframe.estimate_m
        east_mps, north_mps, up_mps = self._airframe.velocity_mps
        return mav.MAVLink_global_position_int_message(
            self._boot_ms + round(self._now_s * 1000),
            *self._to_global(*estimate_m),
            round((estimate_m[2] - self.commander.home_m[2]) * 1000),
            round(north_mps * 100),
            round(east_mps * 100),
            round(-up_mps * 100),
            0,
        )

    def _origin(self) -> Packet:
        return mav.MAVLink_gps_global_origin_message(*self._zero)

    def _to_global(self, east_m: float, north_m: float, up_m: float) -> tuple[int, int, int]:
        lat_deg, lon_deg = self._plane.to_geodetic(east_m, north_m)
        return (
            round(lat_deg * 1e7),
            round(lon_deg * 1e7),
            round((self._ground_amsl_m + up_m) * 1000),
        )
