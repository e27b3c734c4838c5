"""The tables of a paper: laid out once, and written in any format."""
