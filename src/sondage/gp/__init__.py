"""Kernels, trends, noise, priors and the linear algebra."""
