"""A belief for many runs takes time and memory that grow in proportion to them.

The hyperparameters are learnt from a sample of the runs. The posterior then takes in all of them,
by Vecchia's nearest neighbours or by FITC's inducing points, whichever foretells them better.
"""
