"""A run's MCAP recording, with JSON messages on topics named /<node>/<message type>."""

import contextlib
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from mcap.exceptions import McapError
from mcap.records import Attachment, Channel, Metadata, Schema
from mcap.records import Message as McapMessage
from mcap.stream_reader import StreamReader
from mcap.writer import Writer
from zstandard import ZstdError

from skyveil.errors import InputError
from skyveil.messages import Addressed, Message, Step, Steps
from skyveil.plan import Plan
from skyveil.plan_file import plan_from_document, plan_to_json

FORMAT_VERSION = 1
FLUSH_EVERY_S = 0.5

Kind = TypeVar("Kind", bound=Message)


class Recorder:
    """Writes as the run goes, so that a crash loses at most `FLUSH_EVERY_S` of mission time."""

    def __init__(self, path: Path, plan: Plan, settings: dict[str, str]) -> None:
        self._file = path.open("xb")
        self._writer = Writer(self._file)
        self._writer.start(library="skyveil")
        self._writer.add_metadata("skyveil", {"format_version": str(FORMAT_VERSION), **settings})
        self._writer.add_attachment(0, 0, "plan.json", "application/json", plan_to_json(plan))
        self._schemas: dict[type, int] = {}
        self._channels: dict[tuple[str, type], int] = {}
        self._steps: defaultdict[str, list[Step]] = defaultdict(list)
        self._now_s = self._flushed_s = 0.0

    def write(self, now_s: float, message: Message) -> None:
        key = (message.node if isinstance(message, Addressed) else "mission", type(message))
        if key not in self._channels:
            self._channels[key] = self._register(*key)
        time_ns = round(now_s * 1e9)
        self._writer.add_message(
            self._channels[key], time_ns, msgspec.json.encode(message), time_ns
        )

    def write_step(self, node: str, step: Step) -> None:
        self._steps[node].append(step)

    def end_tick(self, now_s: float) -> None:
        self._now_s = now_s
        if now_s - self._flushed_s >= FLUSH_EVERY_S:
            self._flush()

    def close(self) -> None:
        with self._file:
            self._flush()
            self._writer.finish()  # type: ignore[no-untyped-call]

    def _flush(self) -> None:
        for node, steps in self._steps.items():
            self.write(self._now_s, Steps(node, steps))
        self._steps.clear()
        self._writer.flush()  # type: ignore[no-untyped-call]
        self._flushed_s = self._now_s

    def _register(self, node: str, kind: type) -> int:
        if kind not in self._schemas:
            schema = msgspec.json.encode(msgspec.json.schema(kind))
            self._schemas[kind] = self._writer.register_schema(_name(kind), "jsonschema", schema)
        topic = f"/{node}/{kind.__name__.lower()}"
        return self._writer.register_channel(topic, "json", self._schemas[kind])


@dataclass(frozen=True)
class Recording:
    plan: Plan
    settings: dict[str, str]
    end_s: float
    _by_schema: dict[str, list[McapMessage]] = field(repr=False)

    def timed(self, kind: type[Kind]) -> list[tuple[float, Kind]]:
        """Every message of one type in the order written, with the time of writing."""
        decode = msgspec.json.Decoder(kind).decode
        return [(each.log_time / 1e9, decode(each.data)) for each in self._by_schema[_name(kind)]]

    def all(self, kind: type[Kind]) -> list[Kind]:
        return [message for _, message in self.timed(kind)]


def read_recording(path: str | Path) -> Recording:
    """Read a recording. One that was cut off gives all that comes before the cut."""
    settings: dict[str, str] = {}
    plan_json, end_ns = b"", 0
    schemas: dict[int, str] = {}
    channels: dict[int, str] = {}
    by_schema: defaultdict[str, list[McapMessage]] = defaultdict(list)
    for record in _records(Path(path)):
        if isinstance(record, McapMessage):
            by_schema[channels[record.channel_id]].append(record)
            end_ns = record.log_time
        elif isinstance(record, Schema):
            schemas[record.id] = record.name
        elif isinstance(record, Channel):
            channels[record.id] = schemas.get(record.schema_id, "")
        elif isinstance(record, Metadata) and record.name == "skyveil":
            settings = record.metadata
        elif isinstance(record, Attachment) and record.name == "plan.json":
            plan_json = record.data
    if not (settings and plan_json):
        raise InputError(f"{path}: is not a Skyveil recording")
    if settings["format_version"] != str(FORMAT_VERSION):
        raise InputError(f"{path}: its format_version needs a newer Skyveil; upgrade it")
    plan = plan_from_document(msgspec.json.decode(plan_json), path)
    return Recording(plan, settings, end_ns / 1e9, by_schema)


def _records(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, contextlib.suppress(McapError, struct.error, ZstdError):
            yield from StreamReader(file).records
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def _name(kind: type) -> str:
    return f"skyveil.{kind.__name__}"
