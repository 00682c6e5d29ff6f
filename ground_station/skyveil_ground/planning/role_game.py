"""The decision process in which the policy builds a tour.

The mission is cut into a few stages. In each, the drones take a job in turn, and each is rewarded
with what its job adds to the tour's estimate. Unlike eq. 8, that pays a jammer for the secrecy it
adds. Every feature is a ratio, so one policy serves any fleet, ground and radio.
"""

import numpy as np
from numpy.typing import ArrayLike

from skyveil.arrays import Floats, Ints
from skyveil.radio_model import secrecy_rate
from skyveil_ground.planning.links import most_links
from skyveil_ground.planning.tours import TourModel

FEATURES = 27
MOST_STAGES = 6


class RoleGame:
    """A batch of games on one scenario, played in step."""

    def __init__(self, model: TourModel, games: int, rng: np.random.Generator) -> None:
        self.model = model
        self.stages = min(model.periods, MOST_STAGES)
        self.tours: Ints = np.full((games, model.uavs, model.periods), model.free)
        self._edges = np.linspace(0, model.periods, self.stages + 1).round().astype(int)
        self._order = rng.permuted(np.tile(np.arange(model.uavs), (games, 1)), axis=1)
        self._game, self._turn = np.arange(games), 0
        self._estimate = model.estimate(self.tours)

    @property
    def over(self) -> bool:
        return self._turn == self.stages * self.model.uavs

    @property
    def new_stage(self) -> bool:
        return self._turn % self.model.uavs == 0

    def tours_after(self, jobs: Ints) -> Ints:
        """The tours if the drone whose turn it is took these jobs, one a game."""
        stage, place = divmod(self._turn, self.model.uavs)
        tours = self.tours.copy()
        tours[self._game, self._order[:, place], slice(*self._edges[stage : stage + 2])] = jobs[
            :, None
        ]
        return tours

    def play(self, jobs: Ints) -> Floats:
        """The rewards, in units of one stage at the best rate."""
        self.tours, before = self.tours_after(jobs), self._estimate.score
        self._estimate = self.model.estimate(self.tours)
        self._turn += 1
        return (self._estimate.score - before) * self.stages / self.model.best_rate

    def state(self) -> Floats:
        """(games, jobs, FEATURES), for the drone whose turn it is."""
        job = np.arange(self.model.free + 1)
        users = self.model.users
        by_job: list[ArrayLike] = [
            1.0,
            job < users,
            (job >= users) & (job < 2 * users),
            *self._job_features(),
        ]
        by_user = [
            np.concatenate([feature, feature, 0 * feature[..., :1]], axis=-1)
            for feature in self._user_features()
        ]
        features = np.broadcast_arrays(*by_job, *by_user, *self._fleet_features())
        return np.stack(features, axis=-1, dtype=float).clip(-3, 3)

    def _now(self) -> tuple[int, int, Ints, Ints]:
        """The stage, the place in its order, the drone, and (games, uavs) the jobs so far."""
        stage, place = divmod(self._turn, self.model.uavs)
        return stage, place, self._order[:, place], self.tours[..., self._edges[stage]]

    def _distances_m(self) -> Floats:
        """(games, uavs, jobs): from each drone to each post as the stage begins."""
        begin, stops = self._edges[self._now()[0]], self.model.stops
        at_m = self._estimate.at_m[..., begin - 1] if begin else stops[None, :, -1]
        return np.abs(at_m[..., None] - stops[:, :-1]) + np.zeros((len(self._game), 1, 1))

    def _job_features(self) -> list[Floats]:
        """Who held the job last, how far its post is, and whether another drone is nearer."""
        model, (stage, place, uav, _) = self.model, self._now()
        job, game = np.arange(model.free + 1), self._game[:, None]
        stage_m = model.odometers_m[uav, -1:] / self.stages
        left_m = stage_m * (self.stages - stage)
        distances_m = self._distances_m()
        own_m, waiting = distances_m[self._game, uav], self._order[:, place + 1 :]
        last_jobs = self.tours[..., max(self._edges[stage] - 1, 0)]
        return [
            last_jobs[self._game, uav, None] == job,
            (last_jobs[game, waiting, None] == job).any(1),
            own_m / stage_m,
            (own_m + model.routes_m[uav, :-1, model.free]) / left_m,
            own_m[:, -1:] / left_m,
            (distances_m[game, waiting].min(1, initial=np.inf) - own_m) / stage_m,
        ]

    def _user_features(self) -> list[Floats]:
        """What the user would earn, what it is still owed, and who serves it already."""
        model, posts, (_, _, uav, jobs) = self.model, self.model.posts, self._now()
        user = np.arange(model.users)
        stage_m = model.odometers_m[uav, -1:] / self.stages
        distances_m = self._distances_m()[..., : model.users]
        collecting, jamming = jobs[..., None] == user, jobs[..., None] == user + model.users
        midway_m = (distances_m[self._game, uav] - stage_m / 2).clip(0)
        collected, tapped = model.quiet_rates(user, model.posts.user_power_w, midway_m)
        secret, owed = self._estimate.secret, self._owed_stages()
        return [
            secrecy_rate(collected, tapped) / model.best_rate,
            collected / (posts.collected + 1e-9),
            posts.secret / model.best_rate,
            (posts.jammed_secret - posts.secret) / model.best_rate,
            (posts.jammed_secret > posts.jammed_secret[:, None]).sum(1) / self._capacity,
            owed,
            np.minimum(owed, 0.3) / 0.3,
            collecting.any(1) * 1.0,
            jamming.any(1) * 1.0,
            (distances_m * collecting).sum(1) / stage_m,
            (secret + 1e-3)
            / (secret.mean(1, keepdims=True) + 1e-3)
            * bool(model.goals.least_weight),
        ]

    def _fleet_features(self) -> list[Floats | float]:
        """The objective, and the time and drones that are left against what is owed."""
        model, (stage, place, _, jobs) = self.model, self._now()
        room = self._capacity - (jobs < model.users).sum(1, keepdims=True)
        owed = self._owed_stages().sum(1, keepdims=True)
        return [
            float(model.goals.least_weight > 0),
            1 - stage / self.stages,
            (model.uavs - place - 1) / 4,
            room.clip(0, 1),
            owed / self._capacity / (self.stages - stage),
            owed / 4,
            self._capacity * (self.stages - stage) / 12,
        ]

    @property
    def _capacity(self) -> int:
        return max(most_links(self.model.scenario), 1)

    def _owed_stages(self) -> Floats:
        """(games, users): how long each user must still be served at its post."""
        slots = self.model.slots_short(self._estimate.collected, self._estimate.secret)
        return slots * self.stages / self.model.scenario.slots
