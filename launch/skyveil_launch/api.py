"""Everything that the command line does, for scripts and notebooks."""

from importlib import resources

from skyveil.checker import check
from skyveil.errors import InputError, SkyveilError
from skyveil.plan import Plan, Role
from skyveil.plan_file import load_plan, save_plan
from skyveil.scenario import Scenario, load_scenario
from skyveil_ground.planning.planner import plan_mission as plan
from skyveil_ground.report.results import FlightResult
from skyveil_launch.runs import fly

__all__ = [
    "FlightResult",
    "InputError",
    "Plan",
    "Role",
    "Scenario",
    "SkyveilError",
    "check",
    "example_scenario",
    "fly",
    "load_plan",
    "load_scenario",
    "plan",
    "save_plan",
]


def example_scenario(name: str) -> Scenario:
    """One of the scenarios that ship with Skyveil, such as `field-4x5`."""
    folder = resources.files("skyveil_launch") / "scenarios"
    files = {file.name.removesuffix(".yaml"): file for file in folder.iterdir()}
    if name not in files:
        raise InputError(f"there is no example {name}; choose from {', '.join(sorted(files))}")
    with resources.as_file(files[name]) as path:
        return load_scenario(path)
