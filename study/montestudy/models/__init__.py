"""Distributions, learners, losses, exact risk and closed-form theory. Never imports the engine."""

from montereport.lazy import attach as _attach

_HOMES = {
    ".problems": ["GaussianClasses", "Sample"],
    ".families": ["two_classes"],
    ".learners": ["lda", "logistic", "naive_bayes", "qda"],
    ".losses": ["Absolute", "Costs", "Huber", "LogLoss", "Squared", "ZeroOne"],
    ".regression": ["DeterministicLabels", "Regression"],
    ".smoothers": ["NadarayaWatson", "NadarayaWatsonClassifier"],
    ".robust": ["robust_lda", "robust_logistic"],
    ".scoring": ["scored"],
}
__getattr__, __dir__ = _attach(__name__, _HOMES)
__all__ = __dir__()
