"""Inner loops that numba compiles."""
