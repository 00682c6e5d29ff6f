"""Turns Ctrl-C, termination and a closed terminal into a wish that the flight loop acts on."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

INSIST_AFTER_S = 2.0
"""Signals closer together than this are one wish: some wrappers pass each on twice."""


class Interrupts:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._times_s: list[float] = []

    @property
    def asked(self) -> bool:
        return bool(self._times_s)

    @property
    def insisted(self) -> bool:
        return self.asked and self._times_s[-1] - self._times_s[0] >= INSIST_AFTER_S

    @contextmanager
    def caught(self) -> Iterator[None]:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
                hang_up = [] if under_nohup else [signal.SIGHUP]
                for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
                    before = signal.signal(number, lambda *_: self._times_s.append(self._clock()))
                    stack.callback(signal.signal, number, before)
            yield
