"""The true risk of a learner on a problem: for one sample, and as n grows."""
