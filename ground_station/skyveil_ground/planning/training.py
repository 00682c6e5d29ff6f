"""Trains the role policy on random scenarios. Needs torch."""

import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from skyveil.arrays import Floats, Ints
from skyveil.errors import InputError
from skyveil.progress import Progress, no_progress
from skyveil.seeding import stream
from skyveil_ground.planning.layouts import varied_scenario
from skyveil_ground.planning.q_learning import Settings, Transitions, learn
from skyveil_ground.planning.q_network import random_weights, save_weights
from skyveil_ground.planning.role_game import FEATURES, RoleGame
from skyveil_ground.planning.tours import TourModel

DEFAULT_STEPS = 24_000

_MOST_UAVS = 10
_MOST_USERS = 14
_GAMES = 16
_DISCOUNT = 0.95
"""Table IV's, applied once a stage."""


def train_policy(
    out: Path, *, seed: int = 0, steps: int = DEFAULT_STEPS, progress: Progress = no_progress
) -> None:
    """Write a policy after `steps` gradient steps of double DQN."""
    if steps < 1:
        raise InputError(f"steps is {steps}; give 1 or more")
    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{out}: cannot be written; name a file in a folder that you can write to")
    scenarios_rng, learning_rng = stream(seed, "training scenarios"), stream(seed, "learning")

    def episodes(act: Callable[[Floats], Ints]) -> Iterator[Transitions]:
        model = TourModel(varied_scenario(_MOST_UAVS, _MOST_USERS, scenarios_rng))
        game = RoleGame(model, _GAMES, scenarios_rng)
        state = game.state()
        while not game.over:
            jobs = act(state)
            reward = game.play(jobs)
            discount = 0.0 if game.over else _DISCOUNT if game.new_stage else 1.0
            next_state = state if game.over else game.state()
            yield Transitions(state, jobs, reward, np.full(_GAMES, discount), next_state)
            state = next_state

    settings = Settings(most_actions=2 * _MOST_USERS + 1)
    weights = learn(
        random_weights(FEATURES, learning_rng), episodes, steps, settings, learning_rng, progress
    )
    save_weights(
        weights, out, f"skyveil train -o {shlex.quote(out.name)} --seed {seed} --steps {steps}"
    )
