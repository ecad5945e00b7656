"""Every part's formula, gradient and Hessian, and what a user's own part must obey."""

import jax.numpy as jnp
import numpy as np
import pytest
from conftest import unit_frame
from scipy import stats
from sklearn.gaussian_process import kernels as sk

import sondage as sd
from sondage.evenly import sequence
from sondage.gp.gradient import neighbourhoods
from sondage.inference.likelihood import Likelihood
from sondage.inference.objective import Objective
from sondage.inference.readings import Readings, Scaling

K = sd.kernels
RNG = np.random.default_rng(0)
X = np.column_stack([RNG.random((40, 2)), RNG.integers(3, size=40)])
Y = 5 + 2 * np.sin(5 * X[:, 0]) + X[:, 1] + 0.2 * RNG.normal(size=40)
FRAME = unit_frame(0, 0, 3)


@sd.kernel(period=sd.LogNormal(0.4, 0.3), decay=sd.Uniform(0.2, 2))
def fringes(a, b, *, period, decay):
    gap = abs(a["x0"] - b["x0"])
    return np.exp(-gap / decay) * np.cos(2 * np.pi * gap / period)


@sd.kernel(height=sd.Normal(2, 0.3), reach=sd.LogNormal(0.5, 0.5), power=1.5)
def in_jax(a, b, *, height, reach, power):
    return height**2 * jnp.exp(-(abs(a[1] - b[1]) ** power) / reach) * (a["x2"] == b["x2"])


@sd.mean(rate=sd.LogNormal(2, 0.5), level=sd.Normal(4, 2))
def decay(x, *, rate, level):
    return level + np.exp(-rate * x["x0"])


@sd.noise_variance(floor=sd.LogNormal(0.2, 1), growth=sd.Normal(0, 1))
def rising(x, *, floor, growth):
    return floor**2 * np.exp(growth * x["x1"])


KERNELS = {
    **{name: name for name in ("matern12", "matern32", "matern52", "squared-exponential")},
    **{name: name for name in ("two-scale", "periodic", "linear", "nonstationary")},
    **{name: name for name in ("varying-signal", "varying-length", "any-smoothness")},
    "chosen": K.Matern(on=["x2", "x0"]),
    "sum": K.Matern(0.5, on="x0") + K.Matern(on="x1") + K.Linear(),
    "product": K.Periodic("x0", sd.LogNormal(0.3, 0.2)) * K.TwoScale() * K.Linear("x1"),
    "nested": (K.Linear() + fringes) * (K.Matern() + K.Periodic("x1", 0.5)) + in_jax,
    "varying twice": K.VaryingSignal(K.VaryingLength(K.TwoScale(), size=5), size=5),
    "own": fringes,
    "own in jax": K.Matern(on="x0") * in_jax,
}
MODELS = {name: {"kernel": kernel} for name, kernel in KERNELS.items()} | {
    "default": {},
    "quadratic": {"mean": "quadratic"},
    "own mean": {"mean": decay},
    "own noise": {"noise": rising, "outliers": "student-t"},
    "noise field": {"noise": sd.noise.Field(size=6)},
    "bounds": {"bounds": {"length": (0.1, 0.3), "noise": (None, 0.3)}, "priors": {"signal": 2}},
    "constraint": {"constraints": [lambda h: 50 - h["signal"] * h["length[x0]"]]},
}


def bound(x=X, y=Y, frame=FRAME, variance=np.nan, scaling=(4.0, 1.5), **parts):
    readings = Readings(x, y, variance + np.zeros(len(y)))
    return Likelihood(
        sd.Model(**{"drift": False} | parts).completed(), frame, readings, Scaling(*scaling)
    )


def matrix(kernel, x, values):
    """In the user's units, without the trend's level."""
    model = bound(x, Y[: len(x)], unit_frame(0, 0), kernel=kernel, priors=values)
    theta = model.theta(np.zeros((1, model.hyperparameters.size)))
    return 1.5**2 * (model.process.matrix(theta, x, x)[0] - 1.5)


@pytest.mark.parametrize("name", MODELS)
def test_gradient_and_hessian_match_differences_of_the_likelihood(name):
    model = bound(variance=np.where(np.arange(40) < 5, 0.03, np.nan), **MODELS[name])
    rng, grades = np.random.default_rng(1), np.where(np.arange(40) % 9, 0, 2)
    z, objective = 0.2 * rng.normal(size=model.hyperparameters.size), Objective(model, grades)

    def height(z):
        density = model.log_density(model.conditioning(40), z[None], grades[None])[0]
        return density - z @ z / 2 + model.constraints.barrier(z)[0]

    value, gradient = objective(z)
    steps = 1e-5 * np.eye(len(z))
    assert value == pytest.approx(height(z))
    expected = np.array([height(z + step) - height(z - step) for step in steps]) / 2e-5
    assert gradient == pytest.approx(expected, rel=1e-4, abs=1e-5 * np.abs(expected).max())
    curvature = objective.curvature(z)
    for u, v in 2e-4 * rng.normal(size=(3, 2, len(z))):
        mixed = height(z + u + v) - height(z + u - v) - height(z - u + v) + height(z - u - v)
        assert u @ curvature @ v == pytest.approx(-mixed / 4, rel=5e-3)


@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_is_positive_semi_definite(name):
    model, rng = bound(kernel=KERNELS[name]), np.random.default_rng(2)
    kernel = model.model.kernel
    for width in (1, 0.1, 0.001):
        x = np.column_stack([width * rng.random((60, 2)), rng.integers(3, size=60)])
        theta = model.theta(1.5 * rng.normal(size=(8, model.hyperparameters.size)))
        matrices = model.process.matrix(theta, x, x) - 1.5
        sizes = np.abs(matrices).max(axis=(1, 2)) + 1e-3
        assert matrices == pytest.approx(matrices.transpose(0, 2, 1))
        assert (np.linalg.eigvalsh(matrices)[:, 0] > -1e-10 * sizes).all()
        diagonal = np.diagonal(matrices, axis1=1, axis2=2)
        assert kernel.variance(theta, x, model.process.frame) + 0 * diagonal == pytest.approx(
            diagonal, rel=1e-9, abs=1e-12
        )


def test_sums_products_and_chosen_variables_match_scikit_learn():
    x = X[:12, :2]
    kernel = K.Periodic("x0", 0.3) * K.Matern(1.5, on="x1") + K.Linear("x1")
    values = {
        "product.periodic.signal": 3,
        "product.periodic.smoothness": 0.8,
        "product.matern.length[x1]": 0.25,
        "linear.signal": 0.5,
        "linear.intercept": 2,
    }
    expected = 9 * sk.ExpSineSquared(0.8, 0.3)(x[:, :1]) * sk.Matern(0.25, nu=1.5)(x[:, 1:])
    expected += 0.25 * sk.DotProduct(2)((x[:, 1:] - 0.5) * np.sqrt(12))
    assert matrix(kernel, x, values) == pytest.approx(expected)


def test_the_nonstationary_kernel_is_equations_9_and_10():
    x, heights = X[:12, :2], [0.5, -1.0, 2.0]
    values = {f"height[{i}]": h for i, h in enumerate(heights)}
    values |= {"width": 1.3, "signal": 2, "length": 0.4}
    f = [
        sum(
            h * np.exp(-np.linalg.norm(c - at) * 1.3**2)
            for h, c in zip(heights, sequence(2, 3), strict=True)
        )
        for at in x
    ]
    expected = np.outer(f, f) * 4 * sk.Matern(0.4, nu=1.5)(x)
    assert matrix(K.Nonstationary(size=3), x, values) == pytest.approx(expected)


def test_a_varying_length_is_the_overlap_of_local_bumps():
    """Paciorek's kernel from its definition: a Gaussian bump of its own width about each point."""
    x = np.column_stack([np.linspace(0, 1, 6), np.zeros(6)])
    kernel = K.VaryingLength(K.SquaredExponential(on="x0"), size=2)
    values = {"signal": 1, "length": 0.3, "length_field[0]": 0.0, "length_field[1]": 0.6}
    widths = 0.3 * np.exp(0.6 * np.cos(np.pi * x[:, 0])) / np.sqrt(2)
    bumps = stats.norm.pdf(np.linspace(-6, 7, 4000), x[:, :1], widths[:, None])
    bumps /= np.linalg.norm(bumps, axis=1, keepdims=True)
    assert matrix(kernel, x, values) == pytest.approx(bumps @ bumps.T, abs=1e-6)


def test_groups_give_the_product_of_their_conditional_densities():
    model, grades = bound(kernel="matern32", mean=decay), np.zeros(40, int)
    groups, z = neighbourhoods(X, 6), np.full(model.hyperparameters.size, 0.3)
    theta = model.theta(z[None])
    covariance = model.process.matrix(theta, X, X)[0] + np.diag(model.noise(theta, grades[None])[0])
    residual = model.y - model.process.centre(X)(theta).values[0]

    def density(runs):
        part = covariance[np.ix_(runs, runs)]
        return stats.multivariate_normal.logpdf(residual[runs], cov=part) if len(runs) else 0

    objective = Objective(model, grades, groups)
    expected = sum(density(runs) - density(runs[:given]) for runs, given in groups)
    assert sorted(np.concatenate([runs[given:] for runs, given in groups])) == list(range(40))
    assert objective(z)[0] + z @ z / 2 + 40 * np.log(1.5) == pytest.approx(expected, abs=1e-4)
    slopes = [(objective(z + h)[0] - objective(z - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(z))]
    assert objective(z)[1] == pytest.approx(slopes, rel=1e-4)


@pytest.mark.parametrize("inference", ["smc", "optimize"])
def test_own_parts_are_in_the_users_units(inference):
    """With every hyperparameter fixed, the answer is the textbook's."""
    x, new = np.linspace(400, 700, 15), np.array([450.0, 712.0])
    y = 3000 + 2 * x + 80 * np.sin(x / 30)

    def covariance(a, b, *, size):
        return size**2 * np.exp(-0.5 * ((a["x"] - b["x"]) / 40) ** 2)

    model = sd.Model(
        kernel=sd.kernel(covariance, size=90),
        mean=lambda at: 3000 + 2 * at["x"],
        noise=lambda at: at["x"] / 10,
        outliers="none",
        inference=inference,
    )
    found = sd.fit(x, y, model=model)
    own = covariance({"x": x[:, None]}, {"x": x}, size=90) + np.diag(x / 10)
    cross = covariance({"x": new[:, None]}, {"x": x}, size=90)
    predicted, residual = found.predict(new), y - 3000 - 2 * x
    assert predicted.mean == pytest.approx(3000 + 2 * new + cross @ np.linalg.solve(own, residual))
    variance = 8100 - np.diag(cross @ np.linalg.solve(own, cross.T))
    assert predicted.sd**2 == pytest.approx(variance, rel=1e-3)
    assert predicted.noise_sd**2 == pytest.approx(new / 10)
    assert found.log_evidence == pytest.approx(
        stats.multivariate_normal.logpdf(residual, cov=own), abs=1e-3
    )


def test_the_misprint_in_equation_8_is_refused():
    def printed(a, b):
        s = np.sqrt(3) * np.hypot(a[0] - b[0], a[1] - b[1]) / 0.3
        return (1 - s) * np.exp(-s)

    with pytest.raises(sd.SondageError, match="printed is not positive semi-definite"):
        sd.fit(X[:, :2], Y, model=sd.Model(kernel=printed))


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"kernel": lambda a, b: 1.0 * (abs(a[0] - b[0]) < 0.01)}, "not positive semi-definite"),
        ({"kernel": lambda a, b: np.exp(a["x"] - b["x"])}, "not symmetric"),
        ({"kernel": lambda a, b: a["X"] * b["x"]}, 'Did you mean "x"'),
        ({"kernel": lambda a, b: np.outer(a["x"], b["x"])[:3]}, "for each point"),
        ({"kernel": lambda a, b, *, size: size}, "missing 1 required"),
        ({"kernel": decay}, "made as a mean"),
        ({"kernel": K.Matern}, "brackets"),
        ({"kernel": K.Matern(on="y")}, 'variable "y"'),
        ({"mean": lambda x: np.log(x["x"] - 0.5)}, "gave nan"),
        ({"noise": lambda x: x["x"] - 0.5}, "negative variance"),
        ({"bounds": {"lenght": (1, 2)}}, 'Did you mean "length"'),
        ({"bounds": {"noise": (-2, -1)}}, "leave it no value"),
        ({"constraints": [lambda h: h["noise"] > 1]}, "must return a number"),
        ({"constraints": [lambda h: -h["noise"]]}, "meets the constraints"),
        ({"priors": {"noise": -1}}, "above 0"),
        ({"priors": {"length": sd.Normal(0.1, 1)}}, "above 0"),
    ],
)
def test_a_faulty_part_is_named(parts, words):
    with pytest.raises(sd.SondageError, match=words):
        sd.fit(np.linspace(0, 1, 9), Y[:9], model=sd.Model(**parts))
