"""Analyse estimates that another tool made."""
