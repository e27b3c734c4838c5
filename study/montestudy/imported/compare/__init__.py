"""Compare classifiers on a table of data."""
