"""Flies a plan and leaves a run folder."""

import itertools
import json
import resource
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

from skyveil import run_folder
from skyveil.errors import InputError
from skyveil.messages import Abort
from skyveil.plan import Plan
from skyveil.plan_file import save_plan
from skyveil.progress import Progress, no_progress
from skyveil.recording import Recorder, read_recording
from skyveil_ground.mission.preflight import require_flyable
from skyveil_ground.report.page import render_report
from skyveil_ground.report.results import FlightResult, evaluate
from skyveil_launch.interrupts import Interrupts
from skyveil_launch.profiles import Profile, find_profile
from skyveil_launch.testbed import Testbed

_OPEN_FILES = 4096


def fly(
    plan: Plan,
    folder: str | Path,
    *,
    on: str = "embedded",
    seed: int = 0,
    progress: Progress = no_progress,
) -> FlightResult:
    """Fly `plan` on the profile `on`, into a new or empty folder.

    Raises InputError before anything starts if it cannot be flown. Once it has started, failure
    and Ctrl-C show in the result's `outcome`.
    """
    started_s, folder = time.monotonic(), Path(folder)
    profile = find_profile(on)
    require_flyable(plan, profile.name, profile.envelope)
    run_folder.require_new(folder)
    settings = {"profile": profile.name, "seed": str(seed), "skyveil": version("skyveil")}
    interrupts = Interrupts(time.monotonic)
    with interrupts.caught():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Made exclusively, so of two runs that race for one folder only one goes on.
            recorder = Recorder(folder / run_folder.RECORDING, plan, settings)
        except OSError as error:
            raise InputError(f"{folder}: cannot be written: {error.strerror}") from None
        with closing(recorder):
            save_plan(plan, folder / run_folder.PLAN)
            _run(plan, profile, seed, folder, recorder, interrupts, progress)
        progress("Writing the report", 0)
        result = evaluate(read_recording(folder / run_folder.RECORDING))
        (folder / run_folder.REPORT).write_text(render_report(result), encoding="utf-8")
        summary = result.summary() | {"wall_s": round(time.monotonic() - started_s, 3)}
        (folder / run_folder.SUMMARY).write_text(
            json.dumps(summary, indent=2) + "\n", encoding="utf-8"
        )
    return result


def _run(
    plan: Plan,
    profile: Profile,
    seed: int,
    folder: Path,
    recorder: Recorder,
    interrupts: Interrupts,
    progress: Progress,
) -> None:
    # Every node holds a few sockets, and many systems start a program with room for only 256.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        allowed = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    with ExitStack() as stack:
        drones = profile.start(plan.scenario, seed, folder, stack)
        testbed = Testbed(plan, drones, seed, recorder, stack)
        ticks = _real_ticks if profile.real_time else _virtual_ticks
        for now_s in ticks(profile.tick_s):
            if testbed.tick(now_s, [Abort("interrupted")] if interrupts.asked else []):
                return
            if interrupts.insisted:
                return testbed.give_up(now_s, "aborted", "interrupted twice")
            for uav, drone in zip(plan.scenario.uavs, drones, strict=True):
                if drone.process and drone.process.poll() is not None:
                    reason = f"{uav.name}'s firmware stopped; see its console.txt in {folder}/sitl"
                    return testbed.give_up(now_s, "failed", reason)
            progress(testbed.control.stage, testbed.control.share_flown)


def _virtual_ticks(tick_s: float) -> Iterator[float]:
    return (round(tick * tick_s, 6) for tick in itertools.count())


def _real_ticks(tick_s: float) -> Iterator[float]:
    zero_s = time.monotonic()
    while True:
        yield time.monotonic() - zero_s
        time.sleep(tick_s - (time.monotonic() - zero_s) % tick_s)
