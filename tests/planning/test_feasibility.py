from importlib import resources

import pytest

from planning.cases import AWKWARD, ROW, U_FENCE, scenario, zones
from skyveil.errors import InputError
from skyveil.scenario import load_scenario
from skyveil_ground.planning.feasibility import require_possible

PAPER = load_scenario(resources.files("skyveil_launch") / "scenarios/paper-2x4.yaml")
SQUARE = [(-50, -50), (50, -50), (50, 50), (-50, 50)]
GREEDY_USERS = tuple(user.model_copy(update={"demand_mbit": 1000}) for user in PAPER.users)

IMPOSSIBLE = {
    r"gu1: demand_mbit is 1000, but it could send at most 2\d\d": PAPER.model_copy(
        update={"users": GREEDY_USERS}
    ),
    "uav2: needs at least 32 slots to fly the 1600 m": PAPER.model_copy(update={"slots": 30}),
    "uav1: needs at least 14 slots .* and 2 m/s²": scenario(ROW[:1], ends=[(-30, 60)], slots=13),
    "uav1: needs at least 21 slots to fly the 167 m": scenario(
        [(-40, 60)], ends=[(40, 60)], slots=20, flight={"fence_m": U_FENCE}
    ),
    "uav1: needs more than 10000 slots": scenario(
        ROW[:1], ends=[(9000, 0)], flight={"max_speed_mps": 0.1}
    ),
    "uav1, uav2: their start_m are 6 m apart": scenario([(0, 0), (6, 0)], ends=ROW[:2]),
    "uav1, uav2: their end_m are 0 m apart": scenario(ends=[(0, 0), (0, 0)]),
    "uav1: end_m is outside the fence": scenario(
        ROW[:1], ends=[(0, 30)], flight={"fence_m": U_FENCE}
    ),
    "uav2: start_m is in keep-out zone 0": scenario(flight={"keep_out": zones((12, -40, 5))}),
    "uav1: keep-out zones cut its start_m off": scenario(
        ROW[:1],
        ends=[(0, 45)],
        flight={"fence_m": SQUARE, "keep_out": zones((-25, 0, 30), (25, 0, 30))},
    ),
    "gu1: has a demand, but under strict pairing": scenario(
        ROW[:1], pairing="strict", wants={"demand_mbit": 1}
    ),
    r"together need at least \d+ slots of collecting, and the fleet has 30": scenario(
        pairing="strict", wants={"demand_mbit": 250}
    ),
    "gu1: secret_mbit is 1, but it could send at most 0 Mbit in secret": scenario(
        users=[(0, 0)], eavesdroppers=[(20, 0)], doubt_m=19, wants={"secret_mbit": 1}
    ),
    "gu1: demand_mbit is 200, but": scenario(
        users=[(900, 0)],
        slots=90,
        slot_s=0.5,
        wants={"demand_mbit": 200},
        flight={"fence_m": SQUARE},
    ),
}


@pytest.mark.parametrize("reason", IMPOSSIBLE)
def test_impossible_scenario_is_refused_with_its_reason(reason):
    with pytest.raises(InputError, match=reason):
        require_possible(IMPOSSIBLE[reason])


@pytest.mark.parametrize(
    "possible",
    [
        PAPER.model_copy(update={"slots": 32}),
        scenario(ROW[:1], ends=[(-30, 60)], slots=14),
        scenario([(-50, -50), (50, 50)], flight={"fence_m": SQUARE}),
        scenario(ROW[:1], flight={"keep_out": zones((-30, -30, 10))}),
        AWKWARD["secrets that need a jammer"],
    ],
)
def test_scenario_at_the_very_limit_is_not_refused(possible):
    assert require_possible(possible) is None
