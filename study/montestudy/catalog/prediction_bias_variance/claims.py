"""What theory says that the results will show, and controls that are known to be false."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from montestudy import Cell, Check, Claims, Estimate, Results, above, below, equals
from montestudy.catalog._words import NAMES
from montestudy.catalog.prediction_bias_variance.levels import CUT, DEGREE, SETTINGS, SIGMA, N
from montestudy.catalog.prediction_bias_variance.methods import design, probes, truth
from montestudy.catalog.prediction_bias_variance.theory import LINEAR

UNITS = {
    "least_squares": "degree",
    "ridge": "λ",
    "lasso": "λ",
    "knn": "k",
    "nadaraya_watson": "h",
    "cart": "leaves",
    "monotonic": "bins",
    "network": "units",
}

claims = Claims()


def at(results: Results, method: str, complexity: int, curve: str = "wave") -> Cell:
    return results.at(method=method, complexity=complexity, curve=curve, n=N, sigma=SIGMA)


def parts(cell: Cell) -> Estimate:
    return cell.measure("squared_bias", "fit") + cell.measure("variance", "fit")


def named(cell: Cell) -> str:
    method, unit = cell["method"], UNITS[cell["method"]]
    return f"{NAMES[method]} with {unit} = {SETTINGS[method][cell['complexity'] - 1]:g}"


def on_the_wave(results: Results, **where: Any) -> list[Cell]:
    """All the cells, with those of the wave first."""
    return sorted(results.cells(**where), key=lambda cell: cell["curve"] != "wave")


@claims.add(
    "For any learner, squared risk is noise + bias² + variance, on average over x.",
    figure="fig-pb-complexity",
)
def adds_up(results: Results) -> Iterator[Check]:
    for cell in on_the_wave(results):
        ratio = cell.mean("test_loss") / (cell["sigma"] ** 2 + parts(cell))
        yield equals(
            ratio, 1, margin=0.1, what=f"risk over the sum of its parts, for {named(cell)}"
        )


@claims.control("Squared risk is bias² + variance, with no noise term.", figure="fig-pb-pointwise")
def no_noise(results: Results) -> Iterator[Check]:
    cell = at(results, "knn", 3)
    what = f"risk less those two parts, for {named(cell)}"
    yield equals(cell.mean("test_loss") - parts(cell), 0, margin=SIGMA**2, what=what)


def unexplained(cell: Cell, k: int, j: int) -> Estimate:
    """The risk at probe k, which is point j, less the parts. Taken replicate by replicate, a fit
    that strays far cancels. The corrected bias² and the variance sum to the MSE in any sample."""
    f = truth(cell["curve"], cell["n"])[j]
    rest = cell.mean(lambda point_loss, fit: point_loss[:, k] - (fit[:, j] - f) ** 2)
    return rest - cell["sigma"] ** 2


@claims.add("The three parts also add up at each x.", figure="fig-pb-pointwise")
def adds_up_pointwise(results: Results) -> Iterator[Check]:
    for cell in sorted(on_the_wave(results), key=lambda cell: cell["method"] != "knn"):
        x = design(cell["n"])
        for k, j in enumerate(probes(cell["n"])):
            ratio = 1 + unexplained(cell, k, j) / (cell["sigma"] ** 2 + cell.mse(f"fit_{j + 1}"))
            what = f"risk over the sum of its parts at x = {x[j]:.2f}, for {named(cell)}"
            yield equals(ratio, 1, margin=0.2, what=what)


@claims.add(
    "At its design points, a linear smoother H has the mean variance σ² tr(HHᵀ)/n.",
    figure="fig-pb-complexity",
)
def exact_variance(results: Results) -> Iterator[Check]:
    for cell in on_the_wave(results, method=LINEAR):
        expected, what = cell.theory("variance", "fit"), f"variance of {named(cell)}"
        yield equals(cell.mean("spread"), expected, margin=0.12 * expected, what=what)


@claims.add(
    "At its design points, a linear smoother H has the bias Hμ − μ.", figure="fig-pb-pointwise"
)
def exact_bias(results: Results) -> Iterator[Check]:
    for cell in on_the_wave(results, method=LINEAR):
        for j in probes(cell["n"]):
            name = f"fit_{j + 1}"
            margin, expected = 0.5 * cell.theory("variance", name) ** 0.5, cell.theory("bias", name)
            what = f"bias at x = {design(cell['n'])[j]:.2f} of {named(cell)}"
            yield equals(cell.measure("bias", name), expected, margin=margin, what=what)


@claims.add(
    "A linear smoother's expected training loss is below its risk by 2σ² tr(H)/n.",
    figure="fig-pb-complexity",
)
def optimism(results: Results) -> Iterator[Check]:
    for cell in on_the_wave(results, method=LINEAR):
        expected = cell.theory("mean", "test_loss") - cell.theory("mean", "train_loss")
        found = cell.mean("test_loss") - cell.mean("train_loss")
        what = f"risk less training loss of {named(cell)}"
        yield equals(found, expected, margin=0.2 * cell["sigma"] ** 2, what=what)


def squared_bias_in_fours(cell: Cell, *, corrected: bool) -> Estimate:
    """The mean of many small studies' estimates, each made from four replicates."""

    def estimates(fit: np.ndarray) -> np.ndarray:
        groups = fit[: len(fit) // 4 * 4].reshape(-1, 4, cell["n"])
        squares = (groups.mean(axis=1) - truth(cell["curve"], cell["n"])) ** 2
        if corrected:
            squares -= groups.var(axis=1, ddof=1) / 4
        found = squares.mean(axis=1)
        return np.append(found, np.full(len(fit) - len(found), np.nan))

    return cell.mean(estimates)


def fours_are_right(cell: Cell, *, corrected: bool) -> Check:
    expected, excess = cell.theory("squared_bias", "fit"), cell.theory("variance", "fit") / 4
    what = f"mean squared bias found by studies of four replicates, for {named(cell)}"
    found = squared_bias_in_fours(cell, corrected=corrected)
    return equals(found, expected, margin=excess, what=what)


@claims.add(
    "A simulated squared bias, less the variance of the mean fit, is right on average.",
    figure="fig-pb-correction",
)
def correction(results: Results) -> Iterator[Check]:
    for complexity in (4, 5, 6):
        yield fours_are_right(at(results, "knn", complexity), corrected=True)


@claims.control("An uncorrected squared bias is right on average.", figure="fig-pb-correction")
def no_correction(results: Results) -> Iterator[Check]:
    yield fours_are_right(at(results, "knn", 6), corrected=False)


@claims.observe(
    "On the wave, each learner has less bias at its most flexible setting than at its most rigid, "
    "and each but the network has more variance.",
    figure="fig-pb-complexity",
)
def trade_off(results: Results) -> Iterator[Check]:
    """A few fits of a one-unit network stray far, so its variance is hard to bound."""
    for method in SETTINGS:
        rigid, flexible = at(results, method, 1), at(results, method, 6)
        for measure, check in (("squared_bias", below), ("variance", above)):
            if (method, measure) != ("network", "variance"):
                change = flexible.measure(measure, "fit") - rigid.measure(measure, "fit")
                what = f"change in the {measure.replace('_', ' ')} of {NAMES[method]}"
                yield check(change, what=what)


def extra_risk(cell: Cell, other: Cell) -> tuple[Estimate, str]:
    what = f"risk of {named(cell)}, less that of {named(other)}"
    return cell.mean("test_loss") - other.mean("test_loss"), what


@claims.observe(
    "On the wave, risk is U-shaped in flexibility for least squares, k-NN, Nadaraya–Watson and "
    "CART.",
    figure="fig-pb-complexity",
)
def u_shape(results: Results) -> Iterator[Check]:
    for method in ("knn", "least_squares", "nadaraya_watson", "cart"):
        for end in (6, 1):
            extra, what = extra_risk(at(results, method, end), at(results, method, 3))
            yield above(extra, what=what)


@claims.observe(
    "For ridge, the lasso, monotonic regression and the network the risk rises little or not at "
    "all: the most flexible setting is within 0.005 of the fourth, or better.",
    figure="fig-pb-complexity",
)
def levels_off(results: Results) -> Iterator[Check]:
    for method in ("ridge", "lasso", "monotonic", "network"):
        extra, what = extra_risk(at(results, method, 6), at(results, method, 4))
        yield below(extra, 0.005, what=what)


@claims.control("The fit with the least bias predicts best.", figure="fig-pb-complexity")
def unbiased_is_best(results: Results) -> Iterator[Check]:
    extra, what = extra_risk(at(results, "knn", 6), at(results, "knn", 3))
    yield below(extra, what=what)


@claims.add(
    "On the wave, a small ridge penalty beats least squares of the same degree.",
    figure="tbl-pb-ridge",
)
def shrinkage_pays(results: Results) -> Iterator[Check]:
    unpenalised = at(results, "least_squares", SETTINGS["least_squares"].index(DEGREE) + 1)
    extra, what = extra_risk(at(results, "ridge", 6), unpenalised)
    yield below(extra, what=what)


@claims.observe(
    "With λ of 1 or more, the lasso sets over one of five coefficients to exactly 0 on average.",
    figure="fig-pb-sparsity",
)
def sparsity(results: Results) -> Iterator[Check]:
    for cell in (at(results, "lasso", complexity) for complexity in (3, 2, 1)):
        yield above(cell.mean("zeros"), 1, what=f"mean number of zeros for {named(cell)}")


@claims.observe(
    "A monotone constraint lowers the risk on the ramp, where it is true, and adds bias on the "
    "wave, where it is not.",
    figure="fig-pb-monotonic",
)
def constraint(results: Results) -> Iterator[Check]:
    cell = at(results, "monotonic", 6, "ramp")  # 1-NN is the same fit with no constraint
    change = cell.mean("test_loss") - cell.but(method="knn").mean("test_loss")
    yield below(change, what="change in risk that the constraint brings on the ramp")
    more = cell.but(curve="wave").measure("squared_bias", "fit") - cell.measure(
        "squared_bias", "fit"
    )
    yield above(more, what="its squared bias on the wave, less that on the ramp")


def zero_one_parts(cell: Cell, *, weighted: bool) -> Estimate:
    """Domingos's noise, bias and variance, combined with his weights or simply added."""
    chance = ndtr((truth(cell["curve"], cell["n"]) - CUT) / cell["sigma"])
    noise = np.minimum(chance, 1 - chance)
    # A linear smoother's fit is normal, so its main prediction is the class of its exact mean.
    main = np.array([cell.theory("mean", f"fit_{j + 1}") for j in range(cell["n"])]) >= CUT

    def total(fit: np.ndarray) -> np.ndarray:
        bias, strays = main != (chance >= 0.5), main != (fit >= CUT)
        if weighted:
            return np.mean(noise + (1 - 2 * noise) * (bias + (1 - 2 * bias) * strays), axis=1)
        return np.mean(noise + bias + strays, axis=1)

    return cell.mean(total)


def parts_give_the_risk(cell: Cell, *, weighted: bool) -> Check:
    gap = cell.mean("test_error") - zero_one_parts(cell, weighted=weighted)
    return equals(gap, 0, margin=0.01, what=f"error rate less that sum, for {named(cell)}")


@claims.add(
    "With two classes, Domingos's weighted sum of noise, bias and variance is the 0-1 risk.",
    figure="fig-pb-zero-one",
)
def domingos(results: Results) -> Iterator[Check]:
    for cell in on_the_wave(results, method=LINEAR):
        yield parts_give_the_risk(cell, weighted=True)


@claims.control("The 0-1 risk is the plain sum of those parts.", figure="fig-pb-zero-one")
def zero_one_adds(results: Results) -> Iterator[Check]:
    for complexity in range(6, 0, -1):
        yield parts_give_the_risk(at(results, "knn", complexity), weighted=False)
