"""The study of generative and discriminative classifiers. Read design.py first."""
