"""What must hold before a small gain is a reason to stop."""

import numpy as np
import pytest

import sondage as sd


def covariance(a, b):
    return np.exp(-0.5 * (a[0] - b[0]) ** 2)


@pytest.mark.parametrize(("height", "least", "most"), [(0.7, 0.4, 0.5), (1.0, 0.5, 0.6)])
def test_a_response_stands_out_once_half_of_the_variance_is_foretold(height, least, most):
    x = np.linspace(0, 10, 60)
    y = height * np.sin(x) + np.random.default_rng(0).normal(0, 0.8, 60)
    joint, errors = covariance([x[:, None]], [x]) + 0.64 * np.eye(60), []
    for run, others in enumerate(~np.eye(60, dtype=bool)):
        weights = np.linalg.solve(joint[np.ix_(others, others)], joint[others, run])
        errors.append(y[run] - weights @ y[others])
    foretold = 1 - np.mean(np.square(errors)) / y.var()
    model = sd.Model(kernel=covariance, mean=lambda _: 0, outliers="none", inference="mode")
    assert least < foretold < most
    assert sd.fit(x, y, 0.64, model).surrogate.stands_out() == (foretold > 0.5)
