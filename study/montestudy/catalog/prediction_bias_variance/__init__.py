"""The study of bias and variance in prediction. Read design.py first."""
