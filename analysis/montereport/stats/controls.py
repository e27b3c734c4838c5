"""Control variates: take from an average the part of its error that outcomes with known means show.

Each replicate's value loses b'(c − μ), where c are its controls and μ their means. The slope b is
fitted to the other replicates. So the result is unbiased at any n, and the spread of the adjusted
values includes the error in b.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from montereport.stats import formulas
from montereport.stats.columns import Column, joined, moments
from montereport.stats.estimates import Estimate

FEWEST_REPS = 20  # for each control
FALSE_ALARM = 0.001  # of finding any declared mean contradicted
WITH_GAPS = "it is not adjusted by the control variates, since some replicates lack a value"
TOO_FEW = f"it is not adjusted, since that takes {FEWEST_REPS} replicates for each control variate"
CONTRADICTED = "it is not adjusted, since the replicates contradict a control variate's mean"


class Control(NamedTuple):
    values: Column
    known: float  # its mean
    is_contradicted: bool


def control(values: Column, known: float, z: float, is_refuted: bool) -> Control:
    """A declaration that `is_refuted` in another cell is not trusted in this one."""
    found = formulas.mean(values)
    lower, upper = found.interval(z)
    is_outside = known < lower - found.rounding or known > upper + found.rounding
    can_tell = values.count == values.length >= FEWEST_REPS
    return Control(values, known, is_refuted or (can_tell and is_outside))


def adjusted(plain: Estimate, controls: Mapping[str, Control], has_gaps: bool) -> Estimate:
    """`plain` is the mean of a column. A known mean is that of all replicates, and not of some."""
    (_, own), *_ = plain.terms
    n, every = own.column.length, controls.values()
    if not plain.mcse > 0:
        return plain
    if has_gaps or plain.n < n or any(each.values.count < n for each in every):
        return formulas.amended(plain, note=plain.note or WITH_GAPS)
    if any(each.is_contradicted for each in every):
        return formulas.amended(plain, note=CONTRADICTED)
    if n < FEWEST_REPS * len(controls):
        return formulas.amended(plain, note=plain.note or TOO_FEW)
    deviations = joined(lambda part: part * math.sqrt(n * (n - 1)), own.column)
    found = formulas.mean_and_variance(_less_controls(deviations, list(every)))[0]
    value, (_, new) = plain.value + found.value, found.terms[0]
    if value < own.least or (own.share and not 0 <= value <= 1):
        return plain
    # A control that has matched a share in every replicate may yet miss in the next.
    mcse = math.hypot(found.mcse, own.step or 0)
    scale = max(own.scale, abs(plain.value))
    return formulas.statistic(
        value, n, new.column, mcse, note=new.note, scale=scale, least=own.least, step=own.step
    )


def _less_controls(x: Column, controls: list[Control]) -> Column:
    """The slope without one replicate follows from that with it, by its residual and leverage."""
    columns = [each.values for each in controls]
    m = moments(lambda *chunks: list(chunks), x, *columns)
    centre, scatter = m.mean[1:], m.scatter[1:, 1:]
    offset = centre - [each.known for each in controls]
    size = np.sqrt(np.diag(scatter))
    size[size <= 1e-12 * math.sqrt(m.n) * abs(centre)] = np.inf  # a constant controls nothing
    sizes = np.outer(size, size)
    inverse = np.linalg.pinv(scatter / sizes, rcond=1e-10, hermitian=True) / sizes
    slope = np.einsum("ij,j", inverse, m.scatter[0, 1:])

    def apply(x: np.ndarray, *chunks: np.ndarray) -> np.ndarray:
        centred = np.array(chunks) - centre[:, None]
        pull = np.einsum("ij,jn->in", inverse, centred)
        room = 1 - 1 / m.n - np.einsum("in,in->n", pull, centred)
        residual = x - m.mean[0] - np.einsum("i,in", slope, centred)
        slopes = slope[:, None] - pull * residual / room
        taken = np.einsum("in,in->n", slopes, centred + offset[:, None])
        return x - np.where(room > 1e-8, taken, 0)  # else the others say nothing of the slope

    return joined(apply, x, *columns)
