"""Variables, rules, feasible sampling and initial designs."""
