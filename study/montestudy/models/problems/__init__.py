"""Laws of data whose Bayes rule is known, and the losses by which a rule is judged on them."""
