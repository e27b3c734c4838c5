"""The study of losses and their Bayes rules. Read design.py first."""
