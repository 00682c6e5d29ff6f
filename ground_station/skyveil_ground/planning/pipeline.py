"""From proposed tours to the best checked plan."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from skyveil.arrays import Floats, Ints
from skyveil.checker import check
from skyveil.clearance import clearance_faults
from skyveil.errors import SkyveilError
from skyveil.plan import Plan
from skyveil.progress import Progress
from skyveil.scenario import Scenario
from skyveil_ground.planning.flyable import flight_faults, make_flyable
from skyveil_ground.planning.links import Links
from skyveil_ground.planning.policy import Proposer
from skyveil_ground.planning.refinement import Refinement
from skyveil_ground.planning.sketch import sketch_paths
from skyveil_ground.planning.tour_search import improve_tours
from skyveil_ground.planning.tours import TourModel

_URGENCIES = (1.0, 4.0, 16.0)
"""The search is repeated with more weight on the demands until a plan meets them."""

_PACES = (1.0, 0.8, 0.5, 0.0)
"""A tour is slowed until it can be flown."""


@dataclass(frozen=True)
class Effort:
    """Counts, never seconds, so that a seed fixes the plan."""

    proposals: int
    search_rounds: int
    finalists: int
    """Tours that get one turn of SCA and the role step; the best goes on."""
    turns: int

    @classmethod
    def suited_to(cls, scenario: Scenario) -> Self:
        waypoints = len(scenario.uavs) * scenario.slots
        rounds = np.clip(0.6 * waypoints, 100, 75 * len(scenario.uavs) + 100)
        return cls(
            24, min(int(rounds), 1000), 3 if waypoints <= 1000 else 2 if waypoints <= 3000 else 1, 8
        )


def best_plan(
    scenario: Scenario,
    propose: Proposer,
    effort: Effort,
    rng: np.random.Generator,
    progress: Progress,
) -> Plan:
    """A plan that passes the checker, or SkyveilError with what the nearest miss could not meet."""
    model = TourModel(scenario)
    tight: Plan | None = None
    misses: list[list[str]] = []
    for model.urgency in _URGENCIES:
        progress("Proposing roles", 0.0)
        tours = propose(model, effort.proposals, rng)
        tours = improve_tours(model, tours, effort.search_rounds, effort.finalists, rng, progress)
        for plan in _plans(model, tours, effort, rng, progress):
            if faults := check(plan):
                misses.append(faults)
            elif not any(clearance_faults(plan)):
                return plan
            else:
                tight = tight or plan
        if tight:
            return tight
    heading = f"found no plan for {scenario.name}, though none is ruled out. The nearest miss:"
    mend = "ease these limits, give more slots, or try another seed"
    raise SkyveilError("\n  ".join([heading, *min(misses, key=len), mend]))


def _plans(
    model: TourModel, tours: Ints, effort: Effort, rng: np.random.Generator, progress: Progress
) -> Iterator[Plan]:
    """Unchecked plans, the most promising first."""
    finalists: list[Refinement] = []
    for tour, served_slots in zip(tours, model.estimate(tours).served_slots, strict=True):
        progress("Fitting paths", len(finalists) / len(tours))
        paths_m = _flyable_paths(model, tour, rng)
        if flight_faults(model.scenario, paths_m):
            yield Links.none().plan(model.scenario, paths_m)
            continue
        finalists.append(Refinement(model.goals, paths_m, served_slots))
        finalists[-1].advance()
    for refinement in sorted(finalists, key=lambda finalist: -finalist.merit):
        for turn in range(1, effort.turns):
            if refinement.stalled:
                break
            progress("Refining paths and powers", turn / effort.turns)
            refinement.advance()
        plan = refinement.finish()
        progress("Refining paths and powers", 1.0)
        yield plan


def _flyable_paths(model: TourModel, tour: Ints, rng: np.random.Generator) -> Floats:
    for pace in _PACES:
        paths_m = make_flyable(model.scenario, sketch_paths(model, tour, pace), rng)
        if not flight_faults(model.scenario, paths_m):
            break
    return paths_m
