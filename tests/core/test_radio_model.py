from math import hypot, log2

import numpy as np
import pytest

from builders import scenario
from skyveil.bursts import estimate_sinr, gaussian_noise, mean_power_w, pilots, with_power
from skyveil.radio_model import link_rates

GAIN, NOISE_W = 1e-6, 1e-14


def rates(eavesdroppers, jam_w, **radio):
    site = scenario(
        radio=radio,
        users=[{"name": "user", "position_m": [0, 0]}],
        eavesdroppers=[{"name": f"eve{i}", **each} for i, each in enumerate(eavesdroppers)],
    )
    collector_m, jammer_m = np.array([0.0, 40, 30]), np.array([100.0, 40, 30])
    return link_rates(site, np.array(0), np.array(0.1), collector_m, jammer_m, np.array(jam_w))


def test_collector_hears_what_survives_its_cancellation():
    collected, tapped = rates([], 0.5, jam_cancellation_db=20)
    assert collected == pytest.approx(log2(1 + 0.1 * GAIN / 2500 / (0.005 * GAIN / 1e4 + NOISE_W)))
    assert tapped == 0


def test_a_farther_eavesdropper_that_is_jammed_less_is_the_one_that_counts():
    _, tapped = rates([{"position_m": [100, 0]}, {"position_m": [-120, 0]}], 0.5)
    masking_w = 0.5 * GAIN / (220**2 + 40**2 + 30**2)
    assert tapped == pytest.approx(log2(1 + 0.1 * GAIN / 120**3 / (masking_w + NOISE_W)))


@pytest.mark.parametrize(("doubt_m", "to_user_m"), [(20, 40), (500, 1)])
def test_uncertainty_moves_an_eavesdropper_to_its_best_place(doubt_m, to_user_m):
    _, tapped = rates([{"position_m": [60, 0], "uncertainty_m": doubt_m}], 0.5)
    masking_w = 0.5 * GAIN / ((hypot(40, 40) + doubt_m) ** 2 + 30**2)
    assert tapped == pytest.approx(log2(1 + 0.1 * GAIN / to_user_m**3 / (masking_w + NOISE_W)))


@pytest.mark.parametrize("sinr_db", [-35, -10, 0, 20, 45, 80])
def test_the_estimator_gives_the_rate_without_bias(sinr_db):
    rng, sinr = np.random.default_rng(1), 10 ** (sinr_db / 10)
    signal = with_power(pilots(3), sinr * NOISE_W) * np.complex64(np.exp(2j))
    found = [estimate_sinr(signal + gaussian_noise(rng) * np.float32(1e-7), 3) for _ in range(50)]
    assert np.log2(1 + np.array(found)).mean() == pytest.approx(log2(1 + sinr), abs=0.01)


def test_another_channels_pilots_count_as_noise():
    assert estimate_sinr(pilots(1), 0) < 0.005
    assert estimate_sinr(np.zeros_like(pilots(0)), 0) == 0


def test_a_sounding_holds_exactly_its_power():
    noise = with_power(gaussian_noise(np.random.default_rng(0)), 0.25)
    assert mean_power_w(noise) == pytest.approx(0.25, rel=1e-6)
