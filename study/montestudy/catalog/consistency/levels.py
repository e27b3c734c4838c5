"""The laws, problems and sample sizes, and the constants of the design."""

from montestudy.catalog.consistency.likelihood import Gamma
from montestudy.models import two_classes

LAWS = {"exponential": Gamma(shape=1, rate=1), "gamma": Gamma(shape=4, rate=2)}
PROBLEMS = {
    "spherical": two_classes("spherical"),
    "mixture": two_classes("mixture"),
    "many_features": two_classes("spherical", d=20),
}
MLE_SIZES = [30, 100, 1000, 10_000]
SIZES = [30, 125, 500, 2000]
BOUND_SIZES = [50, 100, 200, 400]
THETA = 2.0  # where the average log-likelihood is compared with its expectation
ALPHA = 0.1  # the chance that a bound may fail
NEIGHBOURS = {f"knn_{k}": k for k in (1, 3, 15)}
