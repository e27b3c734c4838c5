"""The typed manifest, and the files of a results folder."""
