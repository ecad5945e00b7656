"""Test functions on the unit cube, all to be maximised."""

import numpy as np

from sondage.simulators.snar import react

HARTMANN_HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])


def branin(u):
    a, b = 15 * u[0] - 5, 15 * u[1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return -(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


def hartmann3_among_idle(u):
    """Hartmann's three-variable function; the other seven variables do nothing."""
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = 1e-4 * np.array(
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    )
    return HARTMANN_HEIGHTS @ np.exp(-(widths * (u[[1, 4, 8]] - centres) ** 2).sum(axis=1))


def hartmann6(u):
    widths = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return HARTMANN_HEIGHTS @ np.exp(-(widths * (u - centres) ** 2).sum(axis=1))


def ridge(u):
    """A narrow, curved ridge that climbs slowly along its crest."""
    across = (u[1] - 0.2 - 0.7 * u[0] ** 2) ** 2 + 0.5 * (u[2] - 0.9 + 0.6 * u[0]) ** 2
    return np.exp(-across / 0.05) * (1 - 1.2 * (u[0] - 0.7) ** 2)


def ackley(u):
    """A rippled plateau with one funnel, away from the centre."""
    x = 15 * u - 5
    funnel = 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2)))
    return funnel + np.exp(np.mean(np.cos(2 * np.pi * x)))


def _snar(u):
    return react(0.5 + 1.5 * u[0], 1 + 4 * u[1], 0.1 + 0.4 * u[2], 30 + 90 * u[3])


def snar_yield(u):
    return _snar(u).percent_yield


def snar_throughput(u):
    """Space-time yield: three of the four best settings lie on a bound."""
    return _snar(u).space_time_yield


def mesa(u):
    """A floor and a broad, gently domed plateau, with a cliff between them."""
    distance = np.sqrt(np.sum(([1, 0.8, 1.2, 0.5, 0.7] * (u - [0.7, 0.3, 0.6, 0.2, 0.8])) ** 2))
    return (1 - 0.8 * distance**2) / (1 + np.exp((distance - 0.5) / 0.06))


def styblinski_tang(u):
    x = 10 * u - 5
    return -0.5 * np.sum(x**4 - 16 * x**2 + 5 * x)
