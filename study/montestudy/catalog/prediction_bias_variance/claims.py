"""What theory says that the results will show, and controls that are known to be false."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from montestudy import Cell, Check, Claims, Estimate, Results, above, below, equals
from montestudy.catalog.prediction_bias_variance.levels import CUT, DEGREE, SETTINGS, SIGMA, N
from montestudy.catalog.prediction_bias_variance.methods import design, probes, truth
from montestudy.catalog.prediction_bias_variance.theory import LINEAR

claims = Claims()


def at(results: Results, method: str, complexity: int, curve: str = "wave") -> Cell:
    return results.at(method=method, complexity=complexity, curve=curve, n=N, sigma=SIGMA)


def parts(cell: Cell) -> Estimate:
    return cell.measure("squared_bias", "fit") + cell.measure("variance", "fit")


@claims.add("Squared risk is noise + bias² + variance, on average.", figure="fig-pb-complexity")
def adds_up(results: Results) -> Iterator[Check]:
    for cell in results.cells():
        ratio = cell.mean("test_loss") / (cell["sigma"] ** 2 + parts(cell))
        yield equals(ratio, 1, margin=0.1, what="risk / sum of the parts")


def unexplained(cell: Cell, k: int, j: int) -> Estimate:
    """The risk at probe k, which is point j, less the parts. Taken replicate by replicate, a fit
    that strays far cancels. The corrected bias² and the variance sum to the MSE in any sample."""
    f = truth(cell["curve"], cell["n"])[j]
    rest = cell.mean(lambda point_loss, fit: point_loss[:, k] - (fit[:, j] - f) ** 2)
    return rest - cell["sigma"] ** 2


@claims.add("Squared risk is noise + bias² + variance at each point.", figure="fig-pb-pointwise")
def adds_up_pointwise(results: Results) -> Iterator[Check]:
    for cell in results.cells():
        x = design(cell["n"])
        for k, j in enumerate(probes(cell["n"])):
            ratio = 1 + unexplained(cell, k, j) / (cell["sigma"] ** 2 + cell.mse(f"fit_{j + 1}"))
            yield equals(ratio, 1, margin=0.2, what=f"risk / sum of the parts at x = {x[j]:.2f}")


@claims.add("A linear smoother S has variance σ² tr(SSᵀ)/n.", figure="fig-pb-complexity")
def exact_variance(results: Results) -> Iterator[Check]:
    for cell in results.cells(method=LINEAR):  # the relative MCSE is below √(2/reps)
        expected = cell.theory("variance", "fit")
        yield equals(cell.measure("variance", "fit"), expected, margin=0.6 * expected)


@claims.add("A linear smoother S has the bias Sf − f.", figure="fig-pb-pointwise")
def exact_bias(results: Results) -> Iterator[Check]:
    for cell in results.cells(method=LINEAR):
        for j in probes(cell["n"]):
            name, where = f"fit_{j + 1}", f"x = {design(cell['n'])[j]:.2f}"
            margin = 0.5 * cell.theory("variance", name) ** 0.5
            expected = cell.theory("bias", name)
            yield equals(cell.measure("bias", name), expected, margin=margin, what=where)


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


@claims.add(
    "A squared bias, less its Monte Carlo variance, is right on average.",
    figure="fig-pb-correction",
)
def correction(results: Results) -> Iterator[Check]:
    for complexity in (4, 5, 6):
        cell = at(results, "knn", complexity)
        expected, excess = cell.theory("squared_bias", "fit"), cell.theory("variance", "fit") / 4
        yield equals(squared_bias_in_fours(cell, corrected=True), expected, margin=excess)


@claims.add(
    "A flexible fit has less bias and more variance than a rigid one.", figure="fig-pb-complexity"
)
def trade_off(results: Results) -> Iterator[Check]:
    for method in SETTINGS:
        rigid, flexible = at(results, method, 1), at(results, method, 6)
        for measure, check in (("squared_bias", below), ("variance", above)):
            change = flexible.measure(measure, "fit") - rigid.measure(measure, "fit")
            yield check(change, what=measure.replace("_", " "))


@claims.add("Too little and too much flexibility both raise the risk.", figure="fig-pb-complexity")
def u_shape(results: Results) -> Iterator[Check]:
    for method in ("least_squares", "knn", "nadaraya_watson", "cart"):
        middle = at(results, method, 3)
        for end in (1, 6):
            yield above(middle.but(complexity=end).mean("test_loss") - middle.mean("test_loss"))


@claims.add("A small ridge penalty beats least squares.", figure="fig-pb-complexity")
def shrinkage_pays(results: Results) -> Iterator[Check]:
    unpenalised = at(results, "least_squares", SETTINGS["least_squares"].index(DEGREE) + 1)
    yield below(at(results, "ridge", 6).mean("test_loss") - unpenalised.mean("test_loss"))


@claims.add("Lasso sets coefficients to exactly 0, and ridge never does.", figure="fig-pb-sparsity")
def sparsity(results: Results) -> Iterator[Check]:
    for complexity in (1, 2, 3):
        yield above(at(results, "lasso", complexity).mean("zeros"), 1, what="zeros")
    for cell in results.cells(method="ridge"):
        yield equals(cell.mean("zeros"), 0, margin=0.01, what="zeros")


@claims.add(
    "A monotone constraint helps if it is true, and biases if not.", figure="fig-pb-monotonic"
)
def constraint(results: Results) -> Iterator[Check]:
    cell = at(results, "monotonic", 6, "ramp")  # 1-NN is the same fit with no constraint
    yield below(cell.mean("test_loss") - cell.but(method="knn").mean("test_loss"), what="risk")
    bias = cell.measure("squared_bias", "fit")
    yield above(cell.but(curve="wave").measure("squared_bias", "fit") - bias, what="squared bias")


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


@claims.add(
    "Under 0-1 loss, noise + bias + variance overstates the risk.", figure="fig-pb-zero-one"
)
def does_not_add(results: Results) -> Iterator[Check]:
    for complexity in range(1, 7):
        cell = at(results, "knn", complexity)
        yield above(zero_one_parts(cell, weighted=False) - cell.mean("test_error"))


@claims.add("Domingos's weighted sum of the parts is the 0-1 risk.", figure="fig-pb-zero-one")
def domingos(results: Results) -> Iterator[Check]:
    for cell in results.cells(method=LINEAR):
        gap = cell.mean("test_error") - zero_one_parts(cell, weighted=True)
        yield equals(gap, 0, margin=0.01, what="risk − weighted parts")


@claims.control("Squared risk is bias² + variance, with no noise term.", figure="fig-pb-pointwise")
def no_noise(results: Results) -> Iterator[Check]:
    cell = at(results, "knn", 4)
    yield equals(cell.mean("test_loss") - parts(cell), 0, margin=SIGMA**2, what="risk − parts")


@claims.control("An uncorrected squared bias is right on average.", figure="fig-pb-correction")
def no_correction(results: Results) -> Iterator[Check]:
    found = squared_bias_in_fours(at(results, "knn", 6), corrected=False)
    yield equals(found, 0, margin=SIGMA**2 / 4)


@claims.control("The fit with the least bias predicts best.", figure="fig-pb-complexity")
def unbiased_is_best(results: Results) -> Iterator[Check]:
    yield below(at(results, "knn", 6).mean("test_loss") - at(results, "knn", 3).mean("test_loss"))


@claims.control("0-1 risk is noise + bias + variance.", figure="fig-pb-zero-one")
def zero_one_adds(results: Results) -> Iterator[Check]:
    cell = at(results, "knn", 6)
    gap = cell.mean("test_error") - zero_one_parts(cell, weighted=False)
    yield equals(gap, 0, margin=0.02, what="risk − parts")
