"""DRL-SCA, the default planner."""

from dataclasses import replace
from pathlib import Path

from skyveil.plan import Plan
from skyveil.progress import Progress, no_progress
from skyveil.scenario import Scenario
from skyveil.seeding import stream
from skyveil_ground.planning.feasibility import require_possible
from skyveil_ground.planning.policy import load_policy

METHOD = "drl-sca"


def plan_mission(
    scenario: Scenario,
    *,
    seed: int = 0,
    progress: Progress = no_progress,
    policy: Path | None = None,
) -> Plan:
    """A plan that passes the checker; the same seed gives the same plan.

    `policy` is a file from `train_policy`, in place of the shipped one. Raises InputError if the
    scenario is proved impossible, and SkyveilError if no plan is found.
    """
    propose = load_policy(policy)
    require_possible(scenario)
    progress("Loading the solver", 0.0)
    # cvxpy takes a second to import, which a refusal should not wait for.
    from skyveil_ground.planning.pipeline import Effort, best_plan

    plan = best_plan(
        scenario, propose, Effort.suited_to(scenario), stream(seed, "planner"), progress
    )
    return replace(plan, method=METHOD, seed=seed)
