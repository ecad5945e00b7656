"""A kernel says how alike the response is at two settings. Kernels can be added and multiplied."""

from sondage.gp.kernels.algebra import Kernel as Kernel
from sondage.gp.kernels.algebra import Product as Product
from sondage.gp.kernels.algebra import Sum as Sum
from sondage.gp.kernels.own import OwnKernel as OwnKernel
from sondage.gp.kernels.shapes import Linear as Linear
from sondage.gp.kernels.shapes import Periodic as Periodic
from sondage.gp.kernels.stationary import AnySmoothness as AnySmoothness
from sondage.gp.kernels.stationary import Matern as Matern
from sondage.gp.kernels.stationary import SquaredExponential as SquaredExponential
from sondage.gp.kernels.stationary import Stationary as Stationary
from sondage.gp.kernels.stationary import TwoScale as TwoScale
from sondage.gp.kernels.varying import Nonstationary as Nonstationary
from sondage.gp.kernels.varying import VaryingLength as VaryingLength
from sondage.gp.kernels.varying import VaryingSignal as VaryingSignal
from sondage.plugins import load_modules

load_modules(__name__)
