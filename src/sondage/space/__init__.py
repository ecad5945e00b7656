"""A space is variables and rules, from which feasible samples and initial designs are drawn."""
