"""The `skyveil` command. Each command imports what it needs, so that `--help` stays quick."""

import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skyveil import run_folder
from skyveil.errors import InputError, SkyveilError
from skyveil.progress import Progress

if TYPE_CHECKING:
    from skyveil.plan import Plan

DEMO_SCENARIO = "field-4x5"

_PATH = click.Path(path_type=Path, readable=False)
_seed = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The same seed, the same numbers."
)
_on = click.option(
    "--on", default="embedded", metavar="PROFILE", help="embedded (default), ardupilot or px4-sih."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="skyveil")
def skyveil() -> None:
    """Plan, fly and report wireless experiments with drones."""


@skyveil.command()
@click.option("-o", "--output", type=_PATH, metavar="RUN", help="Default: the next runs/demo-N.")
@_on
@_seed
def demo(output: Path | None, on: str, seed: int) -> None:
    """Plan and fly a four-drone field scenario."""
    from skyveil_launch import api
    from skyveil_launch.profiles import find_profile

    numbered = (Path(f"runs/demo-{number}") for number in itertools.count(1))
    folder = output or next(folder for folder in numbered if not folder.exists())
    run_folder.require_new(folder)
    find_profile(on)
    with _progress() as progress:
        made = api.plan(api.example_scenario(DEMO_SCENARIO), seed=seed, progress=progress)
    _fly(made, folder, on, seed)


@skyveil.command()
@click.argument("scenario", type=_PATH)
@click.option("-o", "--output", type=_PATH, metavar="PLAN", required=True, help="A JSON file.")
@click.option("--method", type=click.Choice(["drl-sca"], case_sensitive=False), default="drl-sca")
@click.option("--policy", type=_PATH, help="Weights from `skyveil train`. Default: those shipped.")
@_seed
def plan(scenario: Path, output: Path, method: str, policy: Path | None, seed: int) -> None:
    """Plan roles, powers and paths for a SCENARIO file."""
    from skyveil.plan_file import require_replaceable, save_plan
    from skyveil.scenario import load_scenario
    from skyveil_ground.mission.preflight import require_flyable
    from skyveil_ground.planning.planner import plan_mission
    from skyveil_sim.embedded.airframe import ENVELOPE

    loaded = load_scenario(scenario)
    require_replaceable(output)
    with _progress() as progress:
        try:
            made = plan_mission(loaded, seed=seed, policy=policy, progress=progress)
        except SkyveilError as error:
            raise type(error)(f"{scenario}: {error}") from None
    save_plan(made, output)
    click.echo(f"Planned secrecy rate {made.secrecy_rate:.2f} bit/s/Hz. Plan: {output}")
    try:
        require_flyable(made, "embedded", ENVELOPE)
    except InputError as error:
        click.echo(f"Note: {error}", err=True)


@skyveil.command()
@click.argument("plan", type=_PATH)
@click.option("-o", "--output", type=_PATH, metavar="RUN", required=True, help="A new folder.")
@_on
@click.option(
    "--mode",
    type=click.Choice(["timed"], case_sensitive=False),
    default="timed",
    help="Agents stream setpoints against the shared clock.",
)
@_seed
def fly(plan: Path, output: Path, on: str, mode: str, seed: int) -> None:
    """Fly a PLAN file, and record and report the run."""
    from skyveil.plan_file import load_plan

    _fly(load_plan(plan), output, on, seed)


@skyveil.command()
@click.option("-o", "--output", type=_PATH, metavar="FILE", required=True, help="A new file.")
@click.option("--steps", type=click.IntRange(1), help="Default: as many as the shipped policy had.")
@_seed
def train(output: Path, steps: int | None, seed: int) -> None:
    """Train a role policy by double DQN."""
    from importlib.util import find_spec

    if not find_spec("torch"):
        raise InputError('training needs the `learn` extra: pip install ".[learn]" in a clone')
    if output.exists():
        raise InputError(f"{output}: already exists; name a new file")
    from skyveil_ground.planning.training import DEFAULT_STEPS, train_policy

    with _progress() as progress:
        train_policy(output, seed=seed, steps=steps or DEFAULT_STEPS, progress=progress)
    click.echo(f"Policy: {output}")


def _fly(plan: "Plan", folder: Path, on: str, seed: int) -> None:
    from skyveil_launch import runs

    with _progress() as progress:
        result = runs.fly(plan, folder, on=on, seed=seed, progress=progress)
    click.echo(
        f"Secrecy rate in bit/s/Hz: planned {result.planned.secrecy_rate:.2f}, "
        f"flown {result.flown.secrecy_rate:.2f}, measured {result.measured.secrecy_rate:.2f}"
    )
    if result.tracking_rms_m is not None:
        click.echo(f"Tracking error: {result.tracking_rms_m:.2f} m RMS")
    click.echo(f"Report: {folder / run_folder.REPORT}")
    if result.outcome != "completed":
        airborne = ", ".join(result.still_airborne) or "none"
        raise SkyveilError(f"the run {result.outcome}: {result.reason}. Still airborne: {airborne}")


@contextmanager
def _progress() -> Iterator[Progress]:
    """A bar on a terminal; elsewhere a line for each stage and each quarter of it."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    with bars.Progress(
        *columns,
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task, told = bar.add_task("", total=1), ("", 0)

        def show(stage: str, share: float) -> None:
            nonlocal told
            bar.update(task, description=stage, completed=min(share, 0.999))
            quarter = int(share * 4)
            if not console.is_terminal and (stage != told[0] or told[1] < quarter < 4):
                # Ctrl-C also ends a `tee` that reads this, while the fleet has yet to get home.
                with suppress(OSError):
                    click.echo(f"{stage} {quarter * 25}%" if stage == told[0] else stage, err=True)
                told = stage, quarter

        yield show


def main() -> None:
    # The arrays are small, and a second BLAS thread only fights the simulators for a core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        skyveil()
    except SkyveilError as error:
        click.echo(f"skyveil: {error}", err=True)
        sys.exit(error.exit_status)
    except OSError as error:  # Such as a full disk.
        sys.exit(f"skyveil: {error}")
