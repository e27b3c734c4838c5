"""The study of convergence to the Bayes loss. Read design.py first."""
