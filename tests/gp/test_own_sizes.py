"""A user's kernel gives the same answer in any unit, unless it states a variance."""

import numpy as np
import pytest

import sondage as sd

X = np.random.default_rng(0).uniform(-1, 3, 14)
Y = np.cos(2 * X) + np.random.default_rng(1).normal(0, 0.05, 14)
NEW = np.array([-2.5, 0.7])
REACH = sd.LogNormal(1, 0.5)


def near(a, b, reach=1.0):
    return np.exp(-0.5 * ((a - b) / reach) ** 2)


def mirrored(a, b, *, reach=1.0, share=1.0):
    return near(a["x"], b["x"], reach) + share * near(a["x"], -b["x"], reach)


def scaled(a, b, *, height):
    return height**2 * mirrored(a, b)


def walk(a, b):
    return 1e6 * np.minimum(a["x"] + 3, b["x"] + 3)


EVEN = sd.kernel(reach=REACH)(mirrored)
SHAPES = {
    "even": EVEN,
    "with no hyperparameters": mirrored,
    "odd": sd.kernel(reach=REACH, share=-1)(mirrored),
    "partly even": sd.kernel(share=sd.Uniform(0, 1))(mirrored),
    "averaged": lambda a, b: mirrored(a, b) / 2,
    "in a sum": EVEN + sd.kernels.Linear(),
    "in a product": sd.kernels.Periodic() * EVEN,
}


def predicted(kernel, factor=1.0):
    found = sd.fit(X, factor * Y, model=sd.Model(kernel=kernel, inference="mode")).predict(NEW)
    return np.array([found.mean, found.sd]) / factor


@pytest.mark.parametrize("name", SHAPES)
def test_the_unit_of_the_result_does_not_matter(name):
    usual = predicted(SHAPES[name])
    for factor in (1e3, 1e-6):
        assert predicted(SHAPES[name], factor) == pytest.approx(usual, rel=1e-3, abs=1e-5)


def test_the_symmetry_is_used():
    assert predicted(EVEN, 1e3)[0] == pytest.approx(np.cos(2 * NEW), abs=0.1)


def test_nor_does_the_size_of_a_shape():
    assert predicted(walk) == pytest.approx(predicted(lambda a, b: walk(a, b) / 1e9), rel=1e-3)


@pytest.mark.parametrize(
    ("kernel", "priors", "formula"),
    [
        (lambda a, b: 9 * near(a["x"], b["x"]), {}, lambda a, b: 9 * near(a["x"], b["x"])),
        (sd.kernel(height=3)(scaled), {}, lambda a, b: 9 * mirrored(a, b)),
        (sd.kernel(height=REACH)(scaled), {"height": 3}, lambda a, b: 9 * mirrored(a, b)),
    ],
)
def test_a_stated_variance_is_taken_as_it_stands(kernel, priors, formula):
    def matrix(a, b):
        return formula({"x": a[:, None]}, {"x": b})

    model = sd.Model(kernel=kernel, mean=lambda x: 0.0, priors=priors, outliers="none")
    found = sd.fit(X, 50 * Y, variance=4.0, model=model).predict(NEW)
    weights = np.linalg.solve(matrix(X, X) + 4 * np.eye(len(X)), 50 * Y)
    assert found.mean == pytest.approx(matrix(NEW, X) @ weights, rel=1e-3)
