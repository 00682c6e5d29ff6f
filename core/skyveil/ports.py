"""The sockets that carry a node's messages: ZeroMQ between nodes, UDP to an autopilot."""

import contextlib
import itertools
import socket
from typing import Any, Generic, Protocol, TypeVar, cast

import msgspec
import zmq

from skyveil.messages import Addressed, Mavlink, Message

LOOPBACK = "127.0.0.1"
WIRE_VERSION = 1
MOST_MESSAGE_BYTES = 64_000_000
_MOST_DATAGRAM_BYTES = 65_535
_READABLE = int(zmq.POLLIN)

Body = TypeVar("Body")


class Port(Protocol):
    def receive(self) -> list[Message]:
        """All that has arrived, without waiting."""

    def send(self, now_s: float, message: Any) -> None: ...


class _Sealed(msgspec.Struct, Generic[Body], array_like=True):
    version: int
    sender: str
    sequence: int
    sent_s: float
    body: Body


class _ZmqPort:
    """Delivers only well-formed messages of this wire version and of the types in `accepts`."""

    def __init__(self, context: zmq.Context[Any], kind: int, name: str, accepts: Any) -> None:
        self._socket: zmq.Socket[bytes] = context.socket(kind)
        self._socket.linger = 0
        self._socket.hwm = 0
        self._socket.maxmsgsize = MOST_MESSAGE_BYTES
        self._name = name
        self._sequence = itertools.count()
        self._decoder = msgspec.msgpack.Decoder(_Sealed[accepts])

    def receive(self) -> list[Message]:
        messages = []
        while cast(int, self._socket.get(zmq.EVENTS)) & _READABLE:
            with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                sealed = self._decoder.decode(self._socket.recv_multipart()[-1])
                if sealed.version == WIRE_VERSION:
                    messages.append(sealed.body)
        return messages

    def close(self) -> None:
        self._socket.close()

    def _seal(self, now_s: float, message: Addressed) -> bytes:
        sealed = _Sealed(WIRE_VERSION, self._name, next(self._sequence), now_s, message)
        return msgspec.msgpack.encode(sealed)


class Hub(_ZmqPort):
    """The end that many spokes share. A message goes to the spoke named by its `node`."""

    def __init__(self, context: zmq.Context[Any], address: str, name: str, accepts: Any) -> None:
        super().__init__(context, zmq.ROUTER, name, accepts)
        self._socket.bind(address)

    def send(self, now_s: float, message: Addressed) -> None:
        self._socket.send_multipart([message.node.encode(), self._seal(now_s, message)])


class Spoke(_ZmqPort):
    def __init__(self, context: zmq.Context[Any], address: str, name: str, accepts: Any) -> None:
        super().__init__(context, zmq.DEALER, name, accepts)
        self._socket.routing_id = name.encode()
        self._socket.connect(address)

    def send(self, now_s: float, message: Addressed) -> None:
        self._socket.send(self._seal(now_s, message))


class UdpPort:
    """MAVLink with one peer on loopback: the one at `peer_port`, or else the first to speak."""

    def __init__(self, link: str, peer_port: int | None = None) -> None:
        self.link = link
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((LOOPBACK, 0))
        self._socket.setblocking(False)
        self._peer = (LOOPBACK, peer_port) if peer_port else None
        self.port: int = self._socket.getsockname()[1]

    def receive(self) -> list[Message]:
        messages: list[Message] = []
        with contextlib.suppress(BlockingIOError):
            while True:
                data, sender = self._socket.recvfrom(_MOST_DATAGRAM_BYTES)
                self._peer = self._peer or sender
                if sender == self._peer:
                    messages.append(Mavlink(self.link, data))
        return messages

    def send(self, now_s: float, message: Mavlink) -> None:
        if self._peer:
            self._socket.sendto(message.data, self._peer)

    def close(self) -> None:
        self._socket.close()


class LockstepUdpPort(UdpPort):
    """One of two ends in one thread, which waits for just the datagrams that the other has sent.

    A busy kernel may deliver late even on loopback, and that must not change a seeded run.
    """

    _other: "LockstepUdpPort"
    _due = 0

    @classmethod
    def pair(cls, link: str, other_link: str) -> tuple["LockstepUdpPort", "LockstepUdpPort"]:
        ends = cls(link), cls(other_link)
        for end, other in (ends, ends[::-1]):
            end._other = other
            end._socket.connect((LOOPBACK, other.port))
            end._socket.settimeout(10)
        return ends

    def receive(self) -> list[Message]:
        due, self._due = self._due, 0
        return [Mavlink(self.link, self._socket.recv(_MOST_DATAGRAM_BYTES)) for _ in range(due)]

    def send(self, now_s: float, message: Mavlink) -> None:
        self._socket.send(message.data)
        self._other._due += 1
