"""Inference takes data and a model, and gives a belief."""

from sondage.inference.methods import MCMC as MCMC
from sondage.inference.methods import SMC as SMC
from sondage.inference.methods import Auto as Auto
from sondage.inference.methods import Laplace as Laplace
from sondage.inference.methods import Mode as Mode
from sondage.inference.methods import Optimize as Optimize
