"""The tables of `Results.table`. `layout` arranges the numbers, and `formats` writes them."""
