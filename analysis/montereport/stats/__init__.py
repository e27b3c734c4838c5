"""Estimates, measures, cells and claims: all that turns replicates into numbers."""
