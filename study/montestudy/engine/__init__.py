"""Declaration, seeds, scheduling and the result store. No statistics and no plotting."""
