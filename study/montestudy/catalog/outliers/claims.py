"""What theory says that the results will show, and controls that are known to be false."""

from collections.abc import Iterator
from typing import Any

from montestudy import Cell, Check, Claims, Estimate, Results, above, below, equals
from montestudy.catalog.outliers.levels import DISTANCES, USUAL
from montestudy.catalog.outliers.methods import PLAIN, ROBUST
from montestudy.catalog.outliers.theory import risk_under_outliers
from montestudy.models import two_classes
from montestudy.models.problems.families import KINDS, MOVED

claims = Claims()


def at(results: Results, method: str, kind: str, r: float = 10, **levels: Any) -> Cell:
    distance = 0 if kind == "flipped" else r
    return results.at(method=method, **USUAL | {"kind": kind, "distance": distance} | levels)


def harm(cell: Cell) -> Estimate:
    """Risk minus the same method's risk on the same points without outliers."""
    return cell.mean("risk") - cell.but(eps=0).mean("risk")


def lda_harm_beyond_logistic(results: Results, kind: str, r: float = 10, n: int = 200) -> Estimate:
    return harm(at(results, "lda", kind, r, n=n)) - harm(at(results, "logistic", kind, r, n=n))


@claims.add("On clean data logistic trails LDA a little (n = 200).", figure="tbl-ol-costs")
def clean(results: Results) -> Iterator[Check]:
    cell = at(results, "logistic", "flipped", eps=0)
    yield above(cell.mean("risk") - cell.but(method="lda").mean("risk"), what="difference in risk")


@claims.add(
    "Outliers on the correct side hurt LDA more than logistic (n = 200, r = 5 to 100).",
    figure="fig-ol-distance",
)
def correct_side(results: Results) -> Iterator[Check]:
    for r in DISTANCES[1:]:
        yield above(lda_harm_beyond_logistic(results, "correct_side", r), what="difference in harm")


@claims.add(
    "Correct-side outliers cost logistic less than 0.001 (n = 200).", figure="fig-ol-distance"
)
def correct_side_logistic(results: Results) -> Iterator[Check]:
    for r in DISTANCES:
        yield below(harm(at(results, "logistic", "correct_side", r)), 0.001, what="harm")


@claims.add(
    "Outliers on the wrong side hurt both, and LDA more (n = 200, r = 5 and 10).",
    figure="fig-ol-difference",
)
def wrong_side(results: Results) -> Iterator[Check]:
    for r in (5, 10):
        yield above(harm(at(results, "logistic", "wrong_side", r)), what="harm")
        yield above(lda_harm_beyond_logistic(results, "wrong_side", r), what="difference in harm")


@claims.add(
    "Between r = 30 and 50 on the wrong side, both rules reverse (n = 5000).",
    figure="fig-ol-distance",
)
def reversal(results: Results) -> Iterator[Check]:
    for method in PLAIN:
        yield below(at(results, method, "wrong_side", 30, n=5000).mean("risk"), 0.5, what="risk")
        yield above(at(results, method, "wrong_side", 50, n=5000).mean("risk"), 0.5, what="risk")


@claims.add("Orthogonal outliers hurt logistic more (n = 5000, r = 10).", figure="fig-ol-size")
def orthogonal(results: Results) -> Iterator[Check]:
    yield below(lda_harm_beyond_logistic(results, "orthogonal", n=5000), what="difference in harm")


@claims.add("Orthogonal harm fades from r = 10 to r = 50 (n = 5000).", figure="fig-ol-size")
def orthogonal_fades(results: Results) -> Iterator[Check]:
    for method in PLAIN:
        near, far = (harm(at(results, method, "orthogonal", r, n=5000)) for r in (10, 50))
        yield above(near - far, what="difference in harm")


@claims.add("Far orthogonal outliers help both (n = 200, r = 50).", figure="fig-ol-distance")
def orthogonal_helps(results: Results) -> Iterator[Check]:
    for method in PLAIN:
        yield below(harm(at(results, method, "orthogonal", 50)), what="harm")


@claims.add("Inflated outliers hurt LDA more (n = 200, r = 50).", figure="fig-ol-difference")
def inflated(results: Results) -> Iterator[Check]:
    yield above(lda_harm_beyond_logistic(results, "inflated", 50), what="difference in harm")


@claims.add("Flipped labels hurt logistic more (n = 5000).", figure="fig-ol-size")
def flipped(results: Results) -> Iterator[Check]:
    yield below(lda_harm_beyond_logistic(results, "flipped", n=5000), what="difference in harm")


@claims.add("As n grows, each risk tends to that of the limiting rule.", figure="fig-ol-size")
def limits(results: Results) -> Iterator[Check]:
    """The gap is about c/n, with a c that depends on the outliers. Two sizes cancel it."""
    for kind in KINDS:
        for method in PLAIN:
            small, large = (at(results, method, kind, n=n) for n in (1000, 5000))
            found = (5 * large.mean("risk") - small.mean("risk")) / 4
            limit = risk_under_outliers(method, kind, large["eps"], large["distance"])
            margin = max(0.002, (limit - two_classes().bayes_loss()) / 2)
            yield equals(found, limit, allowance=0.001, margin=margin, what="extrapolated risk")


@claims.add(
    "Outliers in one class shift the boundary, and mirrored ones do not (n = 5000, r = 10).",
    figure="fig-ol-mirrored",
)
def mirrored(results: Results) -> Iterator[Check]:
    shifted = [("lda", "correct_side"), ("lda", "wrong_side"), ("logistic", "wrong_side")]
    for method, kind in shifted:
        cells = (at(results, method, kind, n=5000, classes=c) for c in ("one", "both"))
        one, both = (-cell.mean("intercept") / cell.mean("slope_1") for cell in cells)
        yield above(abs(one), 0.1, what="size of the shift")
        yield equals(both, 0, margin=0.1, what="shift")


@claims.add(
    "Both robust methods lose less than 0.001 to far outliers of any kind (n = 200, r = 50).",
    figure="fig-ol-robust",
)
def robust_resists(results: Results) -> Iterator[Check]:
    for kind in MOVED:
        for method in ROBUST:
            yield below(harm(at(results, method, kind, 50)), 0.001, what="harm")


@claims.add("On clean data robustness costs less than 0.001 (n = 200).", figure="tbl-ol-costs")
def robust_costs(results: Results) -> Iterator[Check]:
    for plain, robust in zip(PLAIN, ROBUST, strict=True):
        cell = at(results, robust, "flipped", eps=0)
        cost = cell.mean("risk") - cell.but(method=plain).mean("risk")
        yield below(cost, 0.001, what="difference in risk")


@claims.control("Logistic regression is immune to outliers.", figure="fig-ol-distance")
def logistic_immune(results: Results) -> Iterator[Check]:
    yield equals(harm(at(results, "logistic", "wrong_side", 30)), 0, margin=0.05, what="harm")


@claims.control("A correctly classified point cannot hurt LDA.", figure="fig-ol-distance")
def correct_is_harmless(results: Results) -> Iterator[Check]:
    yield equals(harm(at(results, "lda", "correct_side", 50)), 0, margin=0.05, what="harm")


@claims.control("What is harmless in the limit is harmless at n = 200.", figure="fig-ol-size")
def limit_suffices(results: Results) -> Iterator[Check]:
    yield equals(harm(at(results, "lda", "inflated", 50)), 0, margin=0.05, what="harm")
