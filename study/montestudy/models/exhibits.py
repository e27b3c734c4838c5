"""Samples and rules in the plane, as tables that a figure can draw."""

from typing import Any

import numpy as np

from montestudy.models.learners.rules import Boundary

Rows = list[dict[str, Any]]


def point_rows(x: np.ndarray, y: np.ndarray, **labels: Any) -> Rows:
    return _rows({"x1": x[:, 0], "x2": x[:, 1], "y": y} | labels)


def rule_rows(rule: Boundary, **labels: Any) -> Rows:
    """The score is intercept + slope_1·x₁ + slope_2·x₂ + q11·x₁² + 2·q12·x₁x₂ + q22·x₂²."""
    columns = {
        "intercept": rule.intercept,
        "slope_1": rule.slope[:, 0],
        "slope_2": rule.slope[:, 1],
    }
    if (q := rule.quadratic) is not None:
        columns |= {"q11": q[:, 0, 0], "q12": q[:, 0, 1], "q22": q[:, 1, 1]}
    return _rows(columns | labels)


def _rows(columns: dict[str, Any]) -> Rows:
    """Plain rows, where a DataFrame would make every worker import pandas."""
    lists = (column.tolist() for column in np.broadcast_arrays(*columns.values()))
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
