"""Starts and stops real autopilot firmware in SITL, one process for each drone."""

import contextlib
import ctypes
import itertools
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from skyveil.errors import InputError, SkyveilError
from skyveil.ports import LOOPBACK

_PARAMS = resources.files("skyveil_params")
_PX4_GROUND_PORT, _PX4_COMPANION_PORT = 18570, 14580
_PR_SET_PDEATHSIG = 1


class Home(NamedTuple):
    lat_deg: float
    lon_deg: float
    alt_m: float


class Px4Instance(NamedTuple):
    """PX4 derives its system id and ports from its instance number."""

    number: int

    @property
    def system_id(self) -> int:
        return self.number + 1

    @property
    def ground_port(self) -> int:
        return _PX4_GROUND_PORT + self.number

    @property
    def companion_port(self) -> int:
        return _PX4_COMPANION_PORT + self.number


def find_arducopter() -> Path:
    binary = Path(os.environ.get("SKYVEIL_ARDUCOPTER", "")).absolute()
    if not (binary.is_file() and os.access(binary, os.X_OK)):
        raise InputError("set SKYVEIL_ARDUCOPTER to the path of an arducopter SITL binary")
    return binary


def find_px4() -> Path:
    folder = Path(os.environ.get("SKYVEIL_PX4", "")).absolute()
    if not ((folder / "bin/px4").is_file() and (folder / "etc").is_dir()):
        raise InputError("set SKYVEIL_PX4 to a PX4 SITL folder, the one that holds bin/px4 and etc")
    return folder


def free_px4_instances(count: int) -> list[Px4Instance]:
    """Instances whose ports are unused, so that no other simulator is ever commanded."""

    def is_free(instance: Px4Instance) -> bool:
        try:
            for port in (instance.ground_port, instance.companion_port):
                with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                    probe.bind((LOOPBACK, port))
        except OSError:
            return False
        return True

    free = [*itertools.islice(filter(is_free, map(Px4Instance, range(250))), count)]
    if len(free) < count:
        raise SkyveilError("too few PX4 ports are free; stop other simulators")
    return free


def arducopter(
    folder: Path, home: Home, system_id: int, ground_port: int, companion_port: int
) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    """It calls the two UDP ports, which must be bound."""
    command = [
        *(find_arducopter(), "--model", "quad", "--speedup", "1", "--wipe"),
        *("--instance", system_id - 1, "--sysid", system_id),
        *("--home", f"{home.lat_deg:.8f},{home.lon_deg:.8f},{home.alt_m},0"),
        *("--defaults", _PARAMS / "copter-4.5-sitl.parm"),
        *("--serial0", f"udpclient:{LOOPBACK}:{ground_port}"),
        *("--serial1", f"udpclient:{LOOPBACK}:{companion_port}"),
        *("--serial2", "none"),
    ]
    return _running([*map(str, command)], folder, {})


def px4_sih(
    folder: Path, home: Home, instance: Px4Instance
) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    lines = (_PARAMS / "px4-1.16-sih.parm").read_text(encoding="utf-8").splitlines()
    params = (line.split() for line in lines if line and not line.startswith("#"))
    environment = {
        "PX4_SIM_MODEL": "sihsim_quadx",
        "PX4_HOME_LAT": f"{home.lat_deg:.8f}",
        "PX4_HOME_LON": f"{home.lon_deg:.8f}",
        "PX4_HOME_ALT": f"{home.alt_m:.2f}",
        **{f"PX4_PARAM_{name}": value for name, value in params},
    }
    px4 = find_px4()
    command = [px4 / "bin/px4", "-d", "-i", instance.number, "-w", folder.absolute(), px4 / "etc"]
    return _running([*map(str, command)], folder, environment)


@contextlib.contextmanager
def _running(
    command: list[str], folder: Path, environment: dict[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    folder.mkdir(parents=True)
    with (folder / "console.txt").open("wb") as console:
        try:
            # In a session of its own, Ctrl-C leaves it running to fly the drone home.
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=_die_with_parent if sys.platform == "linux" else None,
            )
        except OSError as error:
            raise SkyveilError(f"{command[0]}: cannot be started: {error.strerror}") from None
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(3)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
