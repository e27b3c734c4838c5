"""Everything that turns replicates into numbers. Each module imports only from those below it.

comparisons        which methods win, tie or miss a target
summary            writes the summary, contrasts and failures tables
published          the tables and cells of a finished run
claims             claims, their checks and their verdicts
exclusions         rules that leave replicates out, and the detection of wild values
measures           the built-in performance measures: add a new measure here
hypothesis_tests   the measures of a test, such as power
cells              one method in one scenario, from which measures take their estimates
dataset            the replicates of a run, and subsets and resamples of them
formulas           means, variances, quantiles and shares, each with its MCSE
estimates          arithmetic that carries Monte Carlo error along
influence          the MCSE and the interval of a sum of statistics
columns            long columns that are read in chunks
rounding           numbers as text
"""
