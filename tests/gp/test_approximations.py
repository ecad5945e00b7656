"""What stands in for the exact process among many readings, against its own dense definition."""

import numpy as np
import pytest
from inference.test_large import covariance, dense, members, smooth

from sondage.gp.fitc import FITC, InducingPoints
from sondage.surrogate.sketch import Sketch

RNG = np.random.default_rng(0)
X, NEW, NOISE = RNG.random((14, 2)), RNG.random((5, 2)), RNG.uniform(0.01, 0.1, 14)
Y = smooth(X) + RNG.normal(0, NOISE**0.5)


def test_with_few_anchors_what_they_leave_out_is_independent_at_each_point():
    nearby, anchors, points = members(X, Y, NOISE)["nearby"], X[:4], np.vstack([X, NEW])
    member = FITC.like(nearby, InducingPoints.at(nearby.process, nearby.theta, anchors))
    cross = covariance(anchors, points)
    prior = cross.T @ np.linalg.solve(covariance(anchors, anchors), cross)
    np.fill_diagonal(prior, covariance(points, points).diagonal())

    def foretold(point):
        runs = np.setdiff1d(np.arange(len(X)), point)
        own = prior[np.ix_(runs, runs)] + np.diag(NOISE[runs])
        weights = np.linalg.solve(own, prior[runs, point])
        return weights @ Y[runs], prior[point, point] - weights @ prior[runs, point]

    means, variances = np.transpose([foretold(point) for point in range(len(points))])
    errors, left_out = member.predicted_by_others(np.arange(len(X)))
    at = member.at(NEW)
    assert np.append(Y - errors, at.mean) == pytest.approx(means, abs=1e-5)
    assert np.append(left_out, at.variance) == pytest.approx(variances, abs=1e-5)


def test_a_sketched_site_gains_the_fall_in_its_variance_over_the_gap_that_it_fills():
    member, rng = members(X, Y, NOISE)["nearby"], np.random.default_rng(1)
    areas, (volumes, worth, noise) = rng.dirichlet(np.ones(5)), rng.uniform(0.01, 0.2, (3, 5))
    at = member.at(NEW)
    sketch = Sketch(
        NEW, NEW, areas, np.ones(5), noise, X, np.ones(5), at.mean[0], member, at, volumes
    )
    before = dense(X, Y, NOISE, NEW)[1].diagonal()
    after = [
        dense(np.vstack([X, site]), np.append(Y, 0), np.append(NOISE, own), site[None])[1].item()
        for site, own in zip(NEW, noise, strict=True)
    ]
    expected = worth * volumes * (before - after)
    at_sites = sketch.explained(areas * worth), sketch.variance
    for explained, variance in (at_sites, sketch.explained_by(member, NEW, areas * worth)):
        assert explained / (variance + noise) == pytest.approx(expected, rel=1e-4)
