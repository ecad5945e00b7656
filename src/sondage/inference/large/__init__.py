"""A belief for many runs, in time and memory that grow in proportion to them.

The hyperparameters are learnt from a sample of the runs. The posterior then takes in all of them,
through nearest neighbours or through anchors, whichever is closer to the exact one.
"""
