"""The decorators that make a part of a plain function."""

from sondage.decide.acquisitions import OwnAcquisition
from sondage.gp.kernels import OwnKernel
from sondage.gp.means import OwnMean
from sondage.gp.noise import OwnNoise

kernel = OwnKernel.decorator
mean = OwnMean.decorator
noise_variance = OwnNoise.decorator
acquisition = OwnAcquisition.decorator
