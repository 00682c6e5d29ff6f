"""The pieces of the planner, each against the true model or a known answer."""

import itertools
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import shapely

from planning.cases import ROW, U_FENCE, scenario, zones
from skyveil.plan import NOBODY
from skyveil.progress import no_progress
from skyveil_ground.planning.airspace import mileposts_m, pieces
from skyveil_ground.planning.assignment import Assignment
from skyveil_ground.planning.convex import total
from skyveil_ground.planning.goals import Goals
from skyveil_ground.planning.link_options import link_options
from skyveil_ground.planning.links import Links, at_height
from skyveil_ground.planning.program import Program
from skyveil_ground.planning.rate_bounds import RateBounds
from skyveil_ground.planning.sca import sca_step
from skyveil_ground.planning.tour_search import improve_tours
from skyveil_ground.planning.tours import TourModel


def hovering_m(made):
    pads_m = at_height(np.array([uav.start_m for uav in made.uavs]), made.flight.altitude_m)
    return pads_m[:, None].repeat(made.slots + 1, axis=1)


def some_links(made, rng):
    """Drone 0 collects from the users in turn, and drone 1 jams in two slots of three."""
    slot = np.arange(made.slots)
    links = Links.unjammed(slot, slot % 2, 0 * slot, rng.uniform(0.005, 0.05, made.slots))
    jammed = replace(links, jammer=0 * slot + 1, jam_power_w=10 ** rng.uniform(-6, -1, made.slots))
    return jammed.silenced(slot % 3 == 0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("push", [0, 0.3, 30])
def test_rate_bounds_hold_after_any_move_and_are_tight_after_none(seed, push):
    rng = np.random.default_rng(seed)
    made = scenario(
        eavesdroppers=[(10, -40), *rng.uniform(-150, 150, (6, 2)).tolist()],
        doubt_m=8 * (seed % 2),
        radio={"jam_cancellation_db": 5 * seed},
        flight={
            "max_accel_mps2": None,
            "max_speed_mps": 60,
            "max_altitude_m": 30 + 5 * (seed // 2),
        },
    )
    program, links = Program(made, hovering_m(made), 30), some_links(made, rng)
    bounds = RateBounds(program, links)
    moves = program.moves(program.waypoints)
    cost = total(bounds.tapped - bounds.collected) + push * total(
        cp.multiply(rng.normal(size=moves.shape), moves)
    )
    if not push:
        program.constraints += [moves == 0, bounds.user_step == 0, bounds.jam_step == 0]
    paths_m = program.solve(cost)
    true = bounds.solved_links().rates(made, paths_m)
    assert (bounds.collected.value <= true.collected + 1e-4).all()
    assert (bounds.tapped.value >= true.tapped - 1e-4).all()
    if push:
        assert np.abs(paths_m - program.paths_m).max() > 10
    else:
        assert bounds.collected.value == pytest.approx(true.collected, abs=5e-3)
        assert bounds.tapped.value == pytest.approx(true.tapped, abs=5e-3)


def test_sca_never_lowers_the_true_objective():
    made = scenario(doubt_m=5)
    goals, step = Goals(made), (hovering_m(made), some_links(made, np.random.default_rng(0)))
    merits = [goals.merit(*step)]
    for _ in range(5):
        step = sca_step(goals, *step, 30)
        merits.append(goals.merit(*step))
    assert (np.diff(merits) > -1e-5).all()
    assert merits[-1] > merits[0] + 1


@pytest.mark.parametrize("pairing", ["strict", "adaptive"])
def test_role_step_matches_trying_every_choice(pairing):
    made = scenario(
        ROW[:3],
        slots=1,
        pairing=pairing,
        eavesdroppers=[(-60, 80), (40, 50)],
        radio={"jam_cancellation_db": 20},
    )
    goals, paths_m = Goals(made), hovering_m(made)
    options = link_options(goals, paths_m, Links.none(), np.ones(2), goals.no_prices())

    def allowed(links):
        drones = [*links.collector, *links.jammer[links.jammer != NOBODY]]
        return len(set(drones)) == len(drones) and len(set(links.user)) == len(links)

    sizes = [1] if pairing == "strict" else [1, 2]
    choices = [
        options[np.array(c)]
        for size in sizes
        for c in itertools.combinations(range(len(options)), size)
    ]
    assignment = Assignment(goals, paths_m, options)
    chosen = assignment.whole_links(assignment.relax())
    assert chosen.jammed.any()
    best = max(goals.merit(paths_m, links) for links in choices if allowed(links))
    assert goals.merit(paths_m, chosen) == pytest.approx(best)


def test_route_goes_round_a_notch_by_the_shortest_way():
    (airspace,) = pieces(scenario(flight={"fence_m": U_FENCE}), 0)
    ends_m = np.array([[-40.0, 60], [40, 60]])
    route_m = airspace.route_m(*ends_m)
    assert shapely.Polygon(U_FENCE).covers(shapely.LineString(route_m))
    assert mileposts_m(route_m)[-1] == pytest.approx(2 * np.hypot(35, 70) + 10)
    assert airspace.distances_m(ends_m, ends_m)[0] == pytest.approx([0, mileposts_m(route_m)[-1]])


def test_polygons_bracket_the_way_round_a_zone():
    made, ends_m = scenario(flight={"keep_out": zones((0, 0, 20))}), np.array([[-40.0, 0], [40, 0]])
    inner_m, outer_m = (
        mileposts_m(pieces(made, margin_m)[0].route_m(*ends_m))[-1] for margin_m in (-1e-3, 0)
    )
    assert inner_m <= 2 * np.sqrt(40**2 - 20**2) + 20 * np.pi / 3 <= outer_m < inner_m + 1


def test_search_finds_the_tour_that_gives_each_drone_its_nearer_user():
    model = TourModel(scenario(eavesdroppers=[]))
    idle = np.full((4, model.uavs, model.periods), model.free)
    (tour,) = improve_tours(model, idle, 40, 1, np.random.default_rng(0), no_progress)
    assert (tour == [[0], [1]]).all()
