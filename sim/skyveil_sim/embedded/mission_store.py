"""The vehicle's side of the mission protocol, with each firmware's habits."""

from dataclasses import dataclass, field

from skyveil.mavlink.codec import Codec, Packet, mav
from skyveil.mavlink.firmware import PX4, Firmware
from skyveil.mavlink.missions import FENCE, MISSION, MOST_ITEMS, Item

PACKET_IDS = (
    mav.MAVLINK_MSG_ID_MISSION_COUNT,
    mav.MAVLINK_MSG_ID_MISSION_ITEM_INT,
    mav.MAVLINK_MSG_ID_MISSION_REQUEST_LIST,
    mav.MAVLINK_MSG_ID_MISSION_REQUEST_INT,
)
_FRAMES = (
    mav.MAV_FRAME_GLOBAL,
    mav.MAV_FRAME_GLOBAL_RELATIVE_ALT,
    mav.MAV_FRAME_GLOBAL_INT,
    mav.MAV_FRAME_GLOBAL_RELATIVE_ALT_INT,
)
_COMMANDS = {
    MISSION: (mav.MAV_CMD_NAV_WAYPOINT, mav.MAV_CMD_NAV_TAKEOFF, mav.MAV_CMD_NAV_LAND),
    FENCE: (mav.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION, mav.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION),
}
_ARDUPILOT_MOST_ITEMS = {MISSION: 650, FENCE: 84}


@dataclass
class _Transfer:
    link: Codec
    sender: tuple[int, int]
    kind: int
    count: int
    heard_s: float
    asked_s: float = 0.0
    items: list[Item] = field(default_factory=list)


class MissionStore:
    def __init__(self, firmware: Firmware, home: Item) -> None:
        self.items: dict[int, list[Item]] = {MISSION: [], FENCE: []}
        self._px4, self._home = firmware is PX4, home
        self._retry_s, self._give_up_s = (0.25, 5.0) if self._px4 else (1.0, 8.0)
        self._most_items = MOST_ITEMS if self._px4 else _ARDUPILOT_MOST_ITEMS
        self._transfer: _Transfer | None = None
        self._last_item: tuple[int, int] | None = None

    def step(self, now_s: float) -> None:
        if not (transfer := self._transfer):
            return
        if now_s - transfer.heard_s > self._give_up_s:
            self._end(transfer, mav.MAV_MISSION_OPERATION_CANCELLED)
        elif now_s - transfer.asked_s >= self._retry_s:
            self._ask(now_s, transfer)

    def handle(self, now_s: float, link: Codec, packet: Packet) -> None:
        sender, kind = (packet.get_srcSystem(), packet.get_srcComponent()), packet.mission_type
        refusal = None
        if kind not in self.items:
            refusal = mav.MAV_MISSION_UNSUPPORTED
        elif packet.get_msgId() == mav.MAVLINK_MSG_ID_MISSION_COUNT:
            refusal = self._begin(_Transfer(link, sender, kind, packet.count, now_s))
        elif packet.get_msgId() == mav.MAVLINK_MSG_ID_MISSION_ITEM_INT:
            refusal = self._take(now_s, packet)
        elif self._transfer:
            refusal = None if self._px4 else mav.MAV_MISSION_DENIED
        elif packet.get_msgId() == mav.MAVLINK_MSG_ID_MISSION_REQUEST_LIST:
            link.send(mav.MAVLink_mission_count_message(*sender, len(self.items[kind]), kind))
        elif packet.seq < len(self.items[kind]):
            link.send(self.items[kind][packet.seq].packet(sender, packet.seq, kind))
        else:
            refusal = mav.MAV_MISSION_ERROR if self._px4 else mav.MAV_MISSION_INVALID_SEQUENCE
        if refusal is not None:
            link.send(mav.MAVLink_mission_ack_message(*sender, refusal, kind))

    def _begin(self, transfer: _Transfer) -> int | None:
        if self._px4 and self._transfer and self._transfer.items:
            return int(mav.MAV_MISSION_ERROR)
        if transfer.count > self._most_items[transfer.kind]:
            return int(mav.MAV_MISSION_NO_SPACE)
        self._transfer, self._last_item = transfer, None
        self._go_on(transfer.heard_s, transfer)
        return None

    def _take(self, now_s: float, packet: Packet) -> int | None:
        transfer, item = self._transfer, Item.from_packet(packet)
        if not transfer or transfer.kind != packet.mission_type:
            repeated = self._px4 and self._last_item == (packet.mission_type, packet.seq)
            return int(mav.MAV_MISSION_ACCEPTED if repeated else mav.MAV_MISSION_ERROR)
        if packet.seq != len(transfer.items):
            return None if self._px4 else int(mav.MAV_MISSION_INVALID_SEQUENCE)
        if item.frame not in _FRAMES:
            self._end(transfer, mav.MAV_MISSION_UNSUPPORTED_FRAME)
        elif item.command not in _COMMANDS[transfer.kind]:
            self._end(transfer, mav.MAV_MISSION_UNSUPPORTED)
        else:
            in_place = transfer.kind == MISSION and not self._px4
            transfer.items.append(self._home if in_place and not transfer.items else item)
            transfer.heard_s = now_s
            if in_place:  # So a failed upload leaves ArduPilot with old and new items mixed.
                kept = self.items[MISSION][len(transfer.items) : transfer.count]
                self.items[MISSION] = transfer.items + kept
            self._go_on(now_s, transfer)
        return None

    def _go_on(self, now_s: float, transfer: _Transfer) -> None:
        if len(transfer.items) < transfer.count:
            self._ask(now_s, transfer)
        else:
            self.items[transfer.kind] = transfer.items
            self._last_item = (transfer.kind, transfer.count - 1)
            self._end(transfer, mav.MAV_MISSION_ACCEPTED)

    def _ask(self, now_s: float, transfer: _Transfer) -> None:
        transfer.asked_s = now_s
        # PX4 changes to the _INT request once it has seen an _INT item.
        request = (
            mav.MAVLink_mission_request_int_message
            if self._px4 and transfer.items
            else mav.MAVLink_mission_request_message
        )
        transfer.link.send(request(*transfer.sender, len(transfer.items), transfer.kind))

    def _end(self, transfer: _Transfer, result: int) -> None:
        self._transfer = None
        transfer.link.send(mav.MAVLink_mission_ack_message(*transfer.sender, result, transfer.kind))
