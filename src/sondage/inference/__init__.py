"""Data and a model in, a belief out."""

from sondage.inference.model import SMC as SMC
