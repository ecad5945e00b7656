"""A belief in the user's terms: predictions, hyperparameters and checks."""
