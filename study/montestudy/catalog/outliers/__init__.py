"""The study of outliers. Read design.py first."""
