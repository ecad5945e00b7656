"""A tie in one goal does not keep a beaten run on the front."""

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.decide.strategies.front import unbeaten


def front_of(a, b, y, cost, noise, seed=0, goal=None):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": a, "b": b})
    for name, values in (("y", y), ("cost", cost)):
        table[name] = values + rng.normal(0, noise, len(a))
        table[f"{name}_sd"] = noise
    goals = [goal or sd.Maximize("y"), sd.Minimize("cost")]
    campaign = sd.Campaign({"a": (0, 1), "b": (0, 1)}, goals)
    campaign.tell(table)
    return campaign.front()


def grid(side):
    return (each.ravel() for each in np.meshgrid(np.linspace(0, 1, side), [0, 0.5, 1]))


@pytest.mark.parametrize("goal", [sd.Maximize("y"), sd.Target("y", 0.8)])
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_exact_ties(goal, unit):
    a, b = grid(5)
    front = front_of(a, b, np.minimum(a, 0.5), unit * (1 + 2 * a + b), 0.0, goal=goal)
    assert sorted(zip(front["a"], front["b"], strict=True)) == [(0, 0), (0.25, 0), (0.5, 0)]


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_goal_that_has_saturated(seed):
    a, b = grid(11)
    front = front_of(a, b, np.minimum(a, 0.5), 1 + 2 * a + b, 0.02, seed)
    assert (front["b"] == 0).all() and front["a"].max() < 0.85
    assert len(front) >= 6


@pytest.mark.parametrize("power", [1, 2])
def test_a_dense_front_stays_dense(power):
    a = np.linspace(0, 1, 40)
    assert len(front_of(a, 0 * a, a, a**power, 0.05)) >= 32


def test_ties_do_not_add_up():
    values = np.column_stack([0.01 * np.arange(30), -np.arange(30)])
    kept = unbeaten(values, np.full(values.shape, 0.0125))
    assert sorted(kept) == list(range(0, 30, 4))


def test_a_small_lead_that_is_certain_counts():
    assert len(unbeaten(np.array([[0.001, 0], [0, 5]]), np.full((2, 2), 1e-5))) == 2


@pytest.mark.parametrize("goals", [2, 3, 4])
def test_a_front_is_never_empty(goals):
    rng = np.random.default_rng(goals)
    for _ in range(200):
        values, sds = rng.normal(size=(2, 6, goals))
        assert len(unbeaten(values, 10 ** (2 * sds)))
