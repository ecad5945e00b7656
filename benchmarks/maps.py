"""Maps to be measured: five real ones, and made-up ones of 2 to 4 variables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import RBFInterpolator, RegularGridInterpolator
from scipy.special import erf
from scipy.stats import qmc

HELD_OUT = {"etopo", "wafer", "grains", "shell", "ripples4"}
NOISE = 0.1  # of the map's standard deviation


@dataclass(frozen=True)
class Map:
    """`truth` is on the unit cube. `noise` is "none", "unstated", "stated" or "counts"."""

    name: str
    truth: Callable[[np.ndarray], np.ndarray]
    widths: tuple[float, ...] = (1.0, 1.0)
    noise: str = "none"
    share: float = 0.0  # the region to find is this share of the map with the highest values

    @property
    def label(self):
        return f"{self.name}, {self.noise}"

    @cached_property
    def probes(self):
        return qmc.Sobol(len(self.widths), seed=99).random(2**14) * self.widths

    @cached_property
    def values(self):
        return self.truth(self.probes / self.widths)

    @property
    def threshold(self):
        return float(np.quantile(self.values, 1 - self.share))

    def measure(self, x, rng):
        """Readings, and their variances as the instrument states them: NaN if it does not."""
        unit = np.atleast_2d(x) / self.widths
        truth, sd = self.truth(unit), NOISE * self.values.std()
        if self.noise == "counts":
            return (counts := rng.poisson(truth).astype(float)), np.maximum(counts, 1)
        if self.noise == "stated":
            sd = sd * (0.3 + 2.5 * unit[:, 0] ** 2)
            return rng.normal(truth, sd), sd**2
        return rng.normal(truth, sd * (self.noise == "unstated")), np.full(len(truth), np.nan)


def gridded(value):
    """`value[y, x]`, joined by straight lines."""
    axes = [np.linspace(0, 1, size) for size in value.T.shape]
    return RegularGridInterpolator(axes, value.T, bounds_error=False, fill_value=None)


def from_table(path):
    x, y, value = np.loadtxt(path, delimiter=",", skiprows=1)[:, :3].T
    rows = round(len(y) / len(np.unique(x.round(6))))
    return gridded(value[np.lexsort((x, y.round(6)))].reshape(rows, -1))


def from_wafer(path):
    """Too few readings to be a truth, so a smooth surface through the square inside the wafer."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    xy = (table[:, :2] - table[:, :2].mean(axis=0)) / np.ptp(table[:, :2], axis=0)
    return RBFInterpolator(xy / 0.72 + 0.5, table[:, 2], smoothing=1e-3)


def patches(x):
    """Three sharp-edged patches on a slope."""
    u, v = x.T
    disc, band = np.hypot(u - 0.3, v - 0.68) < 0.17, np.abs(v - 0.25 * np.sin(5 * u) - 0.15) < 0.06
    return 0.3 * u + disc + 0.6 * band + 0.8 * (np.hypot(u - 0.8, v - 0.75) < 0.06)


def grains(x):
    """Seven grains, each with its own level and tilt."""
    seeds = np.random.default_rng(3).random((7, 4))
    nearest = seeds[((x[:, None] - seeds[:, :2]) ** 2).sum(axis=2).argmin(axis=1)]
    return nearest[:, 2] + 0.2 * (nearest[:, 3] - 0.5) * x.sum(axis=1)


def franke(x):
    u, v = 9 * x.T
    return (
        0.75 * np.exp(-((u - 2) ** 2 + (v - 2) ** 2) / 4)
        + 0.75 * np.exp(-((u + 1) ** 2) / 49 - (v + 1) / 10)
        + 0.5 * np.exp(-((u - 7) ** 2 + (v - 3) ** 2) / 4)
        - 0.2 * np.exp(-((u - 4) ** 2) - (v - 7) ** 2)
    )


def evenly_rough():
    """A draw of a stationary field whose spectrum is that of a Matérn kernel with ν = 1."""
    k = np.fft.fftfreq(512, 1 / 512)
    white = np.fft.fft2(np.random.default_rng(5).normal(size=(512, 512)))
    return gridded(np.fft.ifft2(white / (16 + k[:, None] ** 2 + k**2)).real[:256, :256] * 1e3)


def front3(x):
    """A phase boundary that bends through three variables."""
    return erf(8 * (x[:, 2] - 0.5 - 0.25 * np.sin(4 * x[:, 0]) * x[:, 1])) + 0.5 * x[:, 0] ** 2


def shell(x):
    """A powder ring in three dimensions, as counts."""
    radius = np.linalg.norm(x - [0.1, 0.2, 0.0], axis=1)
    return 4 + 300 * np.exp(-0.5 * ((radius - 0.6) / 0.06) ** 2) * (0.4 + x[:, 0])


def peaks4(x):
    centres = np.array([[0.3, 0.7, 0.4, 0.6], [0.8, 0.2, 0.7, 0.3]])
    squares = ((x[:, None] - centres) ** 2 * [14, 20, 9, 3]).sum(axis=2)
    return np.exp(-squares) @ [1.0, 0.7] + 0.1 * x[:, 3]


def ripples4(x):
    return np.sin(9 * x[:, 0] * x[:, 1]) * np.exp(-2 * x[:, 2]) + 0.3 * np.cos(3 * x[:, 3])


def maps(folder):
    """Each map, with the kinds of noise that it is run under."""
    etopo, pfm = (
        np.load(folder / f"{name}.npz")["value"] for name in ("us_etopo20", "pfm_amplitude")
    )
    cases = [
        (
            Map("topo", from_table(folder / "us_topo_GPL3.csv"), (249, 99), share=0.2),
            "none",
            "stated",
        ),
        (Map("etopo", gridded(etopo), (59, 26), share=0.15), "none"),
        (Map("xray", from_table(folder / "xray_hk_mesh.csv"), share=0.05), "none", "counts"),
        (Map("wafer", from_wafer(folder / "xrf_wafer_al.csv"), (50, 50)), "unstated"),
        (Map("pfm", gridded(pfm), (31, 31)), "none"),
        (Map("patches", patches, share=0.1), "none", "unstated"),
        (Map("grains", grains), "unstated"),
        (Map("franke", franke, share=0.3), "none", "stated"),
        (Map("rough", evenly_rough(), share=0.25), "none"),
        (Map("front3", front3, (1, 1, 1), share=0.4), "unstated"),
        (Map("shell", shell, (1, 1, 1), share=0.1), "counts"),
        (Map("peaks4", peaks4, (1, 1, 1, 1)), "none"),
        (Map("ripples4", ripples4, (1, 1, 1, 1)), "unstated"),
    ]
    return [replace(each, noise=noise) for each, *noises in cases for noise in noises]
