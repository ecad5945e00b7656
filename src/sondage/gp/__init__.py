"""A Gaussian process is built here from kernels, trends, noise, priors and linear algebra."""
