"""Ways to fit a rule to a sample, and the rules that they return."""
