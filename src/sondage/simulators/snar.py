"""A plug-flow reactor in which pyrrolidine substitutes 2,4-difluoronitrobenzene.

Kinetics of Hone, Holmes, Akien, Bourne and Muller, React. Chem. Eng. 2 (2017) 103, with the
constants used by Summit (Felton, Rittig and Lapkin, Chemistry-Methods 1 (2021) 116).
"""

from typing import NamedTuple

import numpy as np
from scipy.integrate import odeint

# Steps: to the ortho adduct, to the para adduct, and from each of those to the bis adduct.
RATE_AT_90_C = 60 * np.array([0.579, 0.0270, 0.00865, 0.0163])  # L/mol/min
ACTIVATION = np.array([33.3, 35.3, 38.9, 44.8])  # kJ/mol
GAS_CONSTANT = 8.314e-3  # kJ/mol/K
KELVIN = 273.15
ARENE_MASS, AMINE_MASS, PRODUCT_MASS, BIS_MASS = 159.09, 71.12, 210.21, 261.33  # g/mol
ETHANOL = 789.0  # g/L


class Outlet(NamedTuple):
    """What leaves the reactor, counted for the wanted ortho adduct."""

    percent_yield: float
    space_time_yield: float  # kg/m³/h
    e_factor: float  # the mass of waste for each of product


def react(time: float, equivalents: float, conc: float, temp: float) -> Outlet:
    """Solve the kinetics for a residence time in min, an inlet in mol/L and a temperature in °C."""
    coldness = 1 / (temp + KELVIN) - 1 / (90 + KELVIN)
    k1, k2, k3, k4 = (RATE_AT_90_C * np.exp(-ACTIVATION / GAS_CONSTANT * coldness)).tolist()

    def rates(state: np.ndarray, _: float) -> list[float]:
        arene, amine, ortho, para = state.tolist()
        r1, r2, r3, r4 = (amine * r for r in (k1 * arene, k2 * arene, k3 * ortho, k4 * para))
        return [-r1 - r2, -r1 - r2 - r3 - r4, r1 - r3, r2 - r4]

    inlet = [conc, equivalents * conc, 0.0, 0.0]
    path = odeint(rates, inlet, [0.0, time], rtol=1e-9, atol=1e-12, mxstep=50_000)
    arene, amine, ortho, para = path[-1].tolist()
    bis = conc - arene - ortho - para
    waste = ETHANOL + ARENE_MASS * arene + AMINE_MASS * amine + PRODUCT_MASS * para + BIS_MASS * bis
    return Outlet(
        100 * ortho / conc, 60 * PRODUCT_MASS * ortho / time, waste / PRODUCT_MASS / ortho
    )
