"""Takes flyable paths to a plan, by turns of the role step and SCA (after Algorithm 2)."""

import numpy as np

from skyveil.arrays import Floats
from skyveil.plan import Plan
from skyveil_ground.planning.assignment import Assignment
from skyveil_ground.planning.flyable import flight_faults, length_scale_m, park, settle
from skyveil_ground.planning.goals import Goals
from skyveil_ground.planning.link_options import link_options
from skyveil_ground.planning.links import Links
from skyveil_ground.planning.sca import sca_step
from skyveil_ground.planning.tidy import tidy

_LEAST_PROGRESS = 3e-4
_MOST_POLISHES = 3
_MOST_ROUNDINGS = 3


class Refinement:
    """The paths stay flyable throughout: a step that fails or breaks a limit is dropped."""

    def __init__(self, goals: Goals, paths_m: Floats, served_slots: Floats) -> None:
        """`served_slots` is (users,): a first guess at how long each will send."""
        self._goals, self._scenario = goals, goals.scenario
        self._paths_m, self._links, self._served_slots = paths_m, Links.none(), served_slots
        self._prices = goals.no_prices()
        self._range_m = length_scale_m(goals.scenario)
        self._assignment: Assignment | None = None
        self.merit = -np.inf
        """With links that may share slots, so a little above that of the finished plan."""
        self.stalled = False
        self._assign()

    def advance(self) -> None:
        """One SCA step and one role step."""
        before = self.merit
        earlier = self._paths_m, self._links, self._prices, self._assignment, self._served_slots
        if self._move(priced=True):
            self._assign()
        if self.merit < before:
            self._paths_m, self._links, self._prices, self._assignment, self._served_slots = earlier
            self.merit = before
        if self.merit - before <= _LEAST_PROGRESS * abs(before):
            self.stalled = self.merit > before or self._range_m < length_scale_m(self._scenario) / 4
            self._range_m /= 3

    def finish(self) -> Plan:
        """A plan of whole links; it may leave demands unmet."""
        goals, scenario = self._goals, self._scenario
        self._range_m = length_scale_m(scenario) / 2
        for _ in range(_MOST_ROUNDINGS):
            whole = self._assignment.whole_links() if self._assignment else Links.none()
            self._links = tidy(goals, self._paths_m, whole.within_budgets(scenario))
            self._paths_m = settle(scenario, self._paths_m, self._links.busy(scenario))
            self._polish()
            links = tidy(goals, self._paths_m, self._links)
            plan = links.plan(scenario, park(scenario, self._paths_m, links.busy(scenario)))
            if not goals.shortfall(self._paths_m, links):
                break
            self._assign()
        return plan

    def _polish(self) -> None:
        merit = self._goals.merit(self._paths_m, self._links)
        for _ in range(_MOST_POLISHES):
            before, earlier = merit, (self._paths_m, self._links)
            if not self._move(priced=False):
                self._range_m /= 3
                continue
            merit = self._goals.merit(self._paths_m, self._links)
            if merit < before:
                self._paths_m, self._links = earlier
            if merit - before <= 3 * _LEAST_PROGRESS * abs(before):
                return

    def _move(self, *, priced: bool) -> bool:
        prices = self._prices if priced else None
        step = sca_step(self._goals, self._paths_m, self._links, self._range_m, prices)
        if step is None or flight_faults(self._scenario, step[0]):
            return False
        self._paths_m, self._links = step
        return True

    def _assign(self) -> None:
        goals, paths_m = self._goals, self._paths_m
        options = link_options(goals, paths_m, self._links, self._served_slots, self._prices)
        assignment = Assignment(goals, paths_m, options)
        if assignment.solved:
            self._assignment, self._prices = assignment, assignment.prices()
            self._links = assignment.shared_links()
            self._served_slots = self._links.by_user(self._scenario, 1.0)
        self.merit = goals.merit(paths_m, self._links)
