"""The role step: the best choice of links along fixed paths, as a linear program.

It is the paper's P2 with the demands (C15) and the power budgets (C9, C11) added.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sparse
from scipy.optimize import LinearConstraint, linprog, milp

from skyveil.arrays import Floats, Ints
from skyveil_ground.planning.goals import DEMAND_MARGIN, SHORTFALL_COST, Goals, Prices
from skyveil_ground.planning.links import Links, most_links

_WHOLE = 1e-6
_LINK_COST = 1e-3
"""Bits that a link or a jammer must earn, so that ties end in silence."""

_SPARE_LINKS = 6
_MOST_NODES = 30


class Assignment:
    """Variables: each option's share, each demand's shortfall, and the worst user's data."""

    def __init__(self, goals: Goals, paths_m: Floats, options: Links) -> None:
        scenario, radio = goals.scenario, goals.scenario.radio
        users, uavs, slots = len(scenario.users), len(scenario.uavs), scenario.slots
        rates = options.rates(scenario, paths_m)
        useful = (rates.secret > _LINK_COST) | (goals.demand[options.user] > 0)
        self._goals, self._options = goals, options[useful]
        options, collected, secret = self._options, rates.collected[useful], rates.secret[useful]

        def rows(row: Ints, count: int, values: Floats | float = 1.0) -> sparse.csr_array:
            entries = (
                np.broadcast_to(values, len(row)).astype(float),
                (row.clip(0), np.arange(len(row))),
            )
            return sparse.csr_array(entries, (count, len(row)))

        duties = rows(options.collector * slots + options.slot, uavs * slots)
        duties += rows(
            options.jammer * slots + options.slot, uavs * slots, options.jammed.astype(float)
        )
        limits = [
            duties,
            rows(options.user * slots + options.slot, users * slots),
            rows(options.slot, slots, 1 / max(most_links(scenario), 0.5)),
            rows(options.user, users, options.user_power_w / (radio.user_average_power_w * slots)),
            rows(options.jammer, uavs, options.jam_power_w / (radio.jam_average_power_w * slots)),
        ]
        secrets = rows(options.user, users, -secret)
        wants = sparse.vstack([rows(options.user, users, -collected), secrets])
        self._matrix = sparse.block_array(
            [
                [wants, -sparse.eye_array(2 * users), None],
                [secrets, None, np.ones((users, 1))],
                [sparse.vstack(limits), None, None],
            ],
            format="csc",
        )
        self._matrix.eliminate_zeros()
        self._limits = np.ones(self._matrix.shape[0])
        wanted = np.concatenate([goals.demand, goals.secret_demand, np.zeros(users)])
        self._limits[: 3 * users] = -wanted * DEMAND_MARGIN
        self._cost = np.concatenate(
            [
                goals.sum_weight * (_LINK_COST * (1 + options.jammed) - secret),
                np.full(2 * users, SHORTFALL_COST),
                [-goals.least_weight],
            ]
        )
        self._relaxed = _highs(
            linprog, self._cost, A_ub=self._matrix, b_ub=self._limits, options={"presolve": False}
        )

    @property
    def solved(self) -> bool:
        return bool(self._relaxed.success)

    def prices(self) -> Prices:
        users = len(self._goals.demand)
        return Prices(*(-self._relaxed.ineqlin.marginals[: 3 * users]).clip(0).reshape(3, users))

    def shared_links(self) -> Links:
        """The optimum when links may share a slot; only a few do."""
        share = self._relaxed.x[: len(self._options)]
        return replace(self._options, share=share)[share > _WHOLE]

    def whole_links(self) -> Links:
        """Branch and bound over the slots that are shared or nearly worth changing."""
        options, share = self._options, self._relaxed.x[: len(self._options)]
        used, whole = share > _WHOLE, share > 1 - _WHOLE
        channel = options.user * self._goals.scenario.slots + options.slot
        regret = np.where(
            np.isin(channel, channel[whole]), np.inf, self._relaxed.lower.marginals[: len(options)]
        )
        spare = np.zeros(len(options), bool)
        for user in np.unique(options.user):
            own = np.flatnonzero((options.user == user) & ~used & np.isfinite(regret))
            spare[own[regret[own].argsort(kind="stable")[:_SPARE_LINKS]]] = True
        split = np.isin(options.slot, options.slot[used & ~whole])
        free = spare | (used & np.isin(options.slot, options.slot[spare])) | (split & used)
        free |= split & (
            self._relaxed.lower.marginals[: len(options)] <= regret[spare].max(initial=0)
        )

        extra = len(self._cost) - len(options)
        columns = np.flatnonzero(np.append(free, np.ones(extra, bool)))
        room = self._limits - self._matrix[:, np.flatnonzero(whole & ~free)].sum(1)
        room[3 * len(self._goals.demand) :] = room[3 * len(self._goals.demand) :].clip(0)
        matrix = self._matrix[:, columns].tocsr()
        rows = np.flatnonzero(np.diff(matrix.indptr))
        result = _highs(
            milp,
            self._cost[columns],
            constraints=LinearConstraint(matrix[rows], ub=room[rows]),
            integrality=columns < len(options),
            options={"node_limit": _MOST_NODES, "mip_rel_gap": 2e-3},
        )
        if result.x is not None:
            whole[free] = result.x[:-extra] > 0.5
        return options[whole]


def _highs(
    solver: Callable[..., Any], cost: Floats, options: dict[str, Any], **problem: Any
) -> Any:
    """Solve on one thread, since HiGHS never ends the workers it starts.

    HiGHS refuses that if the process has started workers before; those are then used.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SciPy warns that it passes `threads` on unread.
        result = solver(cost, options={**options, "threads": 1}, **problem)
    return result if result.x is not None else solver(cost, options=dict(options), **problem)
