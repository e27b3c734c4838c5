"""Distributions, learners, losses, exact risk and closed-form theory. Never imports the engine."""
