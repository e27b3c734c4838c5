"""What outliers do to a rule that is fitted to unlimited data."""

from montestudy.models import two_classes
from montestudy.models.problems.families import contaminated
from montestudy.models.risk.limits import limit


def risk_under_outliers(
    method: str, kind: str, eps: float, distance: float, classes: str = "one"
) -> float:
    """The limit of the risk on clean data, in the plane with delta = 2."""
    return float(two_classes().risk(limit(method, contaminated(kind, eps, distance, classes)))[0])
