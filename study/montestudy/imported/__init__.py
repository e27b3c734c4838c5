"""Tables that were made elsewhere: results to summarise, and data to compare classifiers on.

read.py turns a file or a DataFrame into a `Table` (table.py), with the parsers in formats.py.
`study summary` then goes through reshape.py, estimates.py and summary.py, and `study compare`
through features.py and comparison.py.
"""
