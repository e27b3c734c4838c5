"""What the commands do with a study: fill its store, and publish or compare the results."""
