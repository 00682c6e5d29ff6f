import numpy as np
import pytest
import safetensors
import torch

from planning.cases import scenario
from skyveil.checker import check
from skyveil.errors import InputError
from skyveil.progress import no_progress
from skyveil.scenario import Scenario
from skyveil_ground.planning.layouts import random_layout
from skyveil_ground.planning.planner import plan_mission
from skyveil_ground.planning.policy import SHIPPED, load_policy
from skyveil_ground.planning.q_learning import Settings, Transitions, learn, td_loss
from skyveil_ground.planning.q_network import forward, random_weights, save_weights
from skyveil_ground.planning.role_game import FEATURES
from skyveil_ground.planning.tours import TourModel
from skyveil_ground.planning.training import DEFAULT_STEPS, train_policy


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def states(rng, count=5, actions=7):
    x = rng.normal(size=(count, actions, 4)).astype(np.float32)
    x[..., 0] = 1
    return x


def tensors(weights):
    return {name: torch.from_numpy(array) for name, array in weights.items()}


def command(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()["command"]


def test_numpy_and_torch_give_the_same_values(rng):
    weights, x = random_weights(4, rng), states(rng)
    in_torch = forward(tensors(weights), torch.from_numpy(x), torch).numpy()
    assert forward(weights, x, np) == pytest.approx(in_torch, abs=1e-5)


def test_values_ignore_the_order_of_actions_and_padding(rng):
    weights, x = random_weights(4, rng), states(rng)
    values = forward(weights, np.pad(x[:, ::-1], ((0, 0), (0, 3), (0, 0))), np)
    assert values[:, 6::-1] == pytest.approx(forward(weights, x, np), abs=1e-5)
    assert (values.argmax(1) < 7).all()


def test_online_network_picks_and_target_network_values(rng):
    online, target = random_weights(4, rng), random_weights(4, rng)
    state, after, row = states(rng), states(rng), np.arange(5)
    picked, valued = forward(online, after, np).argmax(1), forward(target, after, np)
    assert (picked != valued.argmax(1)).any()
    error = 1 + 0.9 * valued[row, picked] - forward(online, state, np)[row, row]
    batch = [
        torch.from_numpy(state),
        torch.arange(5),
        torch.ones(5),
        torch.full((5,), 0.9),
        torch.from_numpy(after),
    ]
    loss = td_loss(tensors(online), tensors(target), batch)
    assert float(loss) == pytest.approx((error**2).mean(), rel=1e-4)


def test_learning_gives_up_a_small_reward_for_a_later_large_one(rng):
    """Action 0 pays 0.3 and ends the episode; action 1 pays nothing, and 1 on the next turn."""
    first, second = (np.tile([[1.0, turn, 0], [1, turn, 1]], (16, 1, 1)) for turn in (0, 1))

    def episodes(act):
        waits = act(first)
        yield Transitions(first, waits, 0.3 * (1 - waits), 0.9 * waits, second)
        yield Transitions(second, act(second), np.ones(16), np.zeros(16), second)

    settings = Settings(most_actions=3, buffer_size=500, target_period=25, learning_rate=0.01)
    weights = learn(random_weights(3, rng), episodes, 300, settings, rng, no_progress)
    assert forward(weights, first[0], np) == pytest.approx([0.3, 0.9], abs=0.1)


def test_training_is_repeatable_and_its_policy_plans(tmp_path):
    first, second = tmp_path / "first.safetensors", tmp_path / "again" / "first.safetensors"
    second.parent.mkdir()
    for path in (first, second):
        train_policy(path, seed=4, steps=10)
    assert first.read_bytes() == second.read_bytes()
    assert command(first) == "skyveil train -o first.safetensors --seed 4 --steps 10"
    assert check(plan_mission(scenario(), policy=first)) == []


def test_training_refuses_a_bad_destination_before_it_starts(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        train_policy(tmp_path / "missing" / "policy.safetensors")


def test_shipped_policy_came_from_the_default_command():
    assert command(SHIPPED).endswith(f"--seed 0 --steps {DEFAULT_STEPS}")


@pytest.mark.parametrize(("uavs", "users", "pairing"), [(3, 6, "adaptive"), (12, 20, "strict")])
def test_shipped_policy_beats_an_untrained_one(uavs, users, pairing, rng, tmp_path):
    save_weights(random_weights(FEATURES, rng), tmp_path / "untrained", "")
    model = TourModel(Scenario.model_validate(random_layout("field", uavs, users, pairing, rng)))
    trained, untrained = (
        model.estimate(load_policy(path)(model, 8, rng)).score
        for path in (None, tmp_path / "untrained")
    )
    assert trained.mean() > untrained.max()


@pytest.mark.parametrize("fault", ["missing", "text", "other shapes", "not finite"])
def test_file_that_holds_no_policy_is_refused(fault, rng, tmp_path):
    path, weights = tmp_path / "policy", random_weights(FEATURES - (fault == "other shapes"), rng)
    if fault == "text":
        path.write_text("slots: 3")
    elif fault != "missing":
        weights["bias"][0] = np.nan if fault == "not finite" else 0
        save_weights(weights, path, "")
    with pytest.raises(InputError, match="skyveil train"):
        plan_mission(scenario(), policy=path)
