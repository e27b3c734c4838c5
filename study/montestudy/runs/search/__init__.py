"""Searches over the levels of factors: `solve` and `worst`."""
