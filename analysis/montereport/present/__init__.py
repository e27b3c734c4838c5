"""Results in the forms that a reader gets: tables, plots, the explorer and exported files.

A table or a plot is made in two steps. `frames.select` picks rows of the summary, and then
`tables` or `plots` lays them out. `naming` gives the names that a reader sees, and `wording` and
`markdown` write text safely in each format.
"""
