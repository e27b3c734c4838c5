"""The study of consistency. Read design.py first."""
