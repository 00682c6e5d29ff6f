"""Measures the planner: python benchmarks/planning.py [examples] [ablation] [scaling]"""

import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib import resources
from pathlib import Path

import numpy as np

from skyveil.arrays import Ints
from skyveil.errors import SkyveilError
from skyveil.plan_file import load_plan
from skyveil.progress import no_progress
from skyveil.scenario import Scenario, load_scenario
from skyveil.seeding import stream
from skyveil_ground.planning.layouts import Family, Pairing, random_layout
from skyveil_ground.planning.pipeline import Effort, best_plan
from skyveil_ground.planning.planner import plan_mission
from skyveil_ground.planning.policy import Proposer, load_policy
from skyveil_ground.planning.role_game import RoleGame
from skyveil_ground.planning.tours import TourModel

FOLDER = Path(str(resources.files("skyveil_launch") / "scenarios"))
EXAMPLES = (
    "paper-2x4",
    "paper-4x5",
    "paper-4x5-adaptive",
    "field-4x5",
    "field-3x6-adaptive",
    "large-12x20",
)
SHAPES: tuple[tuple[Family, int, int, Pairing], ...] = (
    ("paper", 2, 4, "strict"),
    ("paper", 4, 5, "strict"),
    ("paper", 4, 5, "adaptive"),
    ("field", 4, 5, "strict"),
    ("field", 3, 6, "adaptive"),
)
LAYOUTS_PER_SHAPE = 5


def examples() -> None:
    """`skyveil plan` as a whole process."""
    print("scenario             bit/s/Hz  wall s  CPU s  peak MB so far")
    with tempfile.TemporaryDirectory() as folder:
        for name in EXAMPLES:
            out = Path(folder) / f"{name}.json"
            program, source = Path(sys.executable).with_name("skyveil"), FOLDER / f"{name}.yaml"
            before, began_s = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
            subprocess.run([program, "plan", source, "-o", out], check=True, capture_output=True)
            wall_s, after = time.monotonic() - began_s, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            rate = load_plan(out).secrecy_rate
            print(f"{name:20} {rate:8.3f} {wall_s:7.1f} {cpu_s:6.1f} {after.ru_maxrss / 1024:8.0f}")


def propose_at_random(model: TourModel, count: int, rng: np.random.Generator) -> Ints:
    game = RoleGame(model, count, rng)
    while not game.over:
        game.play(rng.integers(model.free + 1, size=count))
    return game.tours


def propose_greedily(model: TourModel, count: int, rng: np.random.Generator) -> Ints:
    """Tries every job at every turn, and takes the one with the highest reward."""
    game = RoleGame(model, count, rng)
    while not game.over:
        tours = np.concatenate(
            [game.tours_after(np.full(count, job)) for job in range(model.free + 1)]
        )
        game.play(model.estimate(tours).score.reshape(-1, count).argmax(0))
    return game.tours


def ablation() -> None:
    """The three proposers in one pipeline, on layouts that training never drew."""
    scenarios = [
        Scenario.model_validate(random_layout(*shape, stream(index, "ablation", *shape)))
        for shape in SHAPES
        for index in range(LAYOUTS_PER_SHAPE)
    ]
    proposers = {"policy": load_policy(), "greedy": propose_greedily, "random": propose_at_random}
    print(f"{len(scenarios)} layouts; the gap to the policy is paired, with its 95% interval")
    print("search  proposer  bit/s/Hz  gap to policy %  CPU s  no plan")
    for search in (False, True):
        results = {
            name: np.array([_trial(scenario, proposer, search) for scenario in scenarios]).T
            for name, proposer in proposers.items()
        }
        planned = np.isfinite([rates for rates, _ in results.values()]).all(0)
        for name, (rates, cpu_s) in results.items():
            gaps = 100 * (rates / results["policy"][0] - 1)[planned]
            error = 1.96 * gaps.std(ddof=1) / np.sqrt(len(gaps))
            print(
                f"{'on' if search else 'off':7} {name:9} {rates[planned].mean():8.2f} "
                f"{gaps.mean():+9.2f} ± {error:4.2f} {cpu_s.mean():6.2f} {np.isnan(rates).sum():8}"
            )


def _trial(scenario: Scenario, proposer: Proposer, search: bool) -> tuple[float, float]:
    effort, began_s = Effort.suited_to(scenario), time.process_time()
    effort = effort if search else replace(effort, search_rounds=0)
    try:
        rate = best_plan(scenario, proposer, effort, stream(0, "trial"), no_progress).secrecy_rate
    except SkyveilError:
        rate = np.nan
    return rate, time.process_time() - began_s


def scaling() -> None:
    """field-4x5 with its 90 s cut into more and more slots."""
    scenario = load_scenario(FOLDER / "field-4x5.yaml")
    print("slots  bit/s/Hz  CPU s")
    for factor in (1, 3, 10):
        finer = {"slots": scenario.slots * factor, "slot_s": scenario.slot_s / factor}
        began_s = time.process_time()
        rate = plan_mission(scenario.model_copy(update=finer)).secrecy_rate
        print(f"{finer['slots']:5} {rate:9.2f} {time.process_time() - began_s:6.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (examples, ablation, scaling)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
        print(flush=True)
