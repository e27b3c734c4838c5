"""The study of model selection and cross-validation. Read design.py first."""
