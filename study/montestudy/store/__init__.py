"""Stored work: its keys, its files, and whether it is still current."""
