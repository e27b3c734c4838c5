"""Tables that were made elsewhere: results to summarise, and data to compare classifiers on.

read.py turns a file or a DataFrame into a `Table` (table.py), with the parsers in formats.py and
r_files.py. `study summary` starts in summary.py, and goes through reshape.py and estimates.py.
`study compare` starts in comparison.py, and goes through features.py.
"""
