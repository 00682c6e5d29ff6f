"""Double deep Q-learning (Algorithm 1), for any task whose actions are rows of features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from skyveil.arrays import Floats, Ints
from skyveil.progress import Progress
from skyveil_ground.planning.q_network import Weights, forward


class Transitions(NamedTuple):
    """The first axis of each is the batch; states are (batch, actions, features)."""

    state: Floats
    action: Ints
    reward: Floats
    discount: Floats
    """Zero where the episode ends."""
    next_state: Floats


Episodes = Callable[[Callable[[Floats], Ints]], Iterable[Transitions]]
"""Plays some episodes, taking the actions that the given function picks for each state."""


@dataclass(frozen=True)
class Settings:
    most_actions: int
    buffer_size: int = 60_000
    batch_size: int = 64
    new_per_step: int = 16
    """Transitions played for each gradient step."""
    target_period: int = 150
    learning_rate: float = 1.5e-3
    least_exploration: float = 0.05


class ReplayBuffer:
    """Keeps the latest transitions, with states padded to one size."""

    def __init__(self, size: int, actions: int, features: int) -> None:
        self._states = np.zeros((2, size, actions, features), np.float16)
        self._action = np.zeros(size, np.int64)
        self._outcome = np.zeros((2, size), np.float32)
        self.added = 0

    def add(self, batch: Transitions) -> None:
        rows = (self.added + np.arange(len(batch.action))) % len(self._action)
        self._states[:, rows] = 0
        self._states[:, rows, : batch.state.shape[1]] = batch.state, batch.next_state
        self._action[rows] = batch.action
        self._outcome[:, rows] = batch.reward, batch.discount
        self.added += len(rows)

    def sample(self, count: int, rng: np.random.Generator) -> list[torch.Tensor]:
        """In the order of `Transitions`."""
        rows = rng.integers(min(self.added, len(self._action)), size=count)
        state, next_state = self._states[:, rows].astype(np.float32)
        parts = state, self._action[rows], *self._outcome[:, rows], next_state
        return [torch.from_numpy(part) for part in parts]


def td_loss(
    online: dict[str, torch.Tensor], target: dict[str, torch.Tensor], batch: list[torch.Tensor]
) -> torch.Tensor:
    """Eq. 9: the online network picks the next action, and the target network values it."""
    state, action, reward, discount, next_state = batch
    with torch.no_grad():
        best = forward(online, next_state, torch).argmax(1, keepdim=True)
        wanted = reward + discount * forward(target, next_state, torch).gather(1, best)[:, 0]
    predicted = forward(online, state, torch).gather(1, action[:, None])[:, 0]
    return torch.nn.functional.mse_loss(predicted, wanted)


def learn(
    weights: Weights,
    episodes: Episodes,
    steps: int,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> Weights:
    """The weights after `steps` gradient steps, exploring ε-greedily and less as it goes."""
    online = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}
    live = {name: tensor.detach().numpy() for name, tensor in online.items()}  # Shares memory.
    optimiser = torch.optim.Adam(online.values(), settings.learning_rate)
    buffer = ReplayBuffer(settings.buffer_size, settings.most_actions, len(weights["own"]))
    head_start = min(settings.buffer_size // 10, steps * settings.new_per_step)
    exploration = 1.0

    def act(state: Floats) -> Ints:
        best: Ints = forward(live, state.astype(np.float32), np).argmax(1)
        anything: Ints = (state[..., 0] * (1 + rng.random(state.shape[:2]))).argmax(1)
        return np.where(rng.random(len(state)) < exploration, anything, best)

    for step in range(steps):
        while buffer.added <= head_start + step * settings.new_per_step:
            for batch in episodes(act):
                buffer.add(batch)
        if step % settings.target_period == 0:
            target = {name: tensor.detach().clone() for name, tensor in online.items()}
            progress("Training", step / steps)
        exploration = max(settings.least_exploration, 0.6 - 1.5 * step / steps)
        optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - step / steps)
        optimiser.zero_grad()
        torch.autograd.backward(td_loss(online, target, buffer.sample(settings.batch_size, rng)))
        torch.nn.utils.clip_grad_norm_(online.values(), 5.0)
        optimiser.step()
    progress("Training", 1.0)
    return live
