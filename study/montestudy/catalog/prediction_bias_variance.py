"""How does the error of a prediction split into noise, bias and variance?

Eight methods, each from rigid to flexible, are fitted to noisy values of a curve at fixed design
points, and tested on new responses at those points.

Columns, beside the shared ones in data/README.md:

- `curve`, `complexity`, `sigma`: The true function, a step from 1 (rigid) to 6 (flexible), and the
  noise's standard deviation. Only least squares and CART are fitted to the curve `jump`.
- `fit_1` to `fit_n`: The fitted values at the design points.
- `test_loss`, `point_loss_1` to `_5`: Squared loss on new responses: over all design points, and at
  five of them.
- `train_loss`, `spread`: Squared loss on the sample. For a linear smoother, the variance of its
  fits to the 20 sets of new responses.
- `test_error`: The 0-1 loss of predicting whether a new response reaches the cut.
- `beta_1`, …, `zeros`: The coefficients of ridge or lasso, and how many are exactly 0.

Exhibits:

- `points`: Each design point `x`, the true `f`, whether it is a `probe`, and the `chance` of
  reaching the `cut`.
- `settings`, `example`: Each method's setting at each complexity. One sample, and its k-NN fit at
  each.
- `slides`: Samples `y` of several sizes and their `fit`, with the exact parts of the risk.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize import isotonic_regression
from scipy.special import ndtr
from sklearn import config_context
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from montestudy import Cell, Check, Claims, Estimate, Results, Study, above, below, equals, grid
from montestudy.catalog._common import NAMES, Outcomes
from montestudy.models import NadarayaWatson, checks
from montestudy.models.network import Network

CHAPTER = 7
TITLE = "Bias and variance in prediction"


# Levels


CURVES = {
    "wave": lambda x: np.sin(2 * np.pi * x),
    "ramp": lambda x: np.cos(np.pi * x),
    "jump": lambda x: np.where(x < 0.5, 1.0, -1.0),
}
RIVALS = ("least_squares", "cart")  # the only methods that are fitted to the jump
N, SIGMA = 50, 0.5
NEW = 20  # new responses at each design point, on which a fit is tested
CUT = 0.5  # for 0-1 loss, the class of a response or a prediction is whether it reaches this
DEGREE = 5  # of the polynomial that ridge and lasso penalise

# The setting of each method at complexity 1 (rigid) to 6 (flexible).
SETTINGS: dict[str, list[Any]] = {
    "least_squares": [1, 2, 3, 5, 8, 12],  # degree
    "ridge": [10, 1, 0.3, 0.1, 0.01, 0.001],  # penalty
    "lasso": [10, 3, 1, 0.3, 0.1, 0.01],  # penalty
    "knn": [25, 15, 9, 5, 3, 1],  # neighbours: odd, so that none are tied
    "nadaraya_watson": [0.2, 0.1, 0.05, 0.03, 0.02, 0.01],  # bandwidth
    "cart": [2, 3, 5, 8, 16, 50],  # leaves
    "monotonic": [2, 4, 8, 16, 32, 64],  # bins
    "network": [1, 2, 3, 4, 8, 16],  # hidden units
}


def validate(curve: str, complexity: int, n: int, sigma: float) -> None:
    checks.one_of("curve", curve, CURVES)
    checks.count("complexity", complexity, 1, 6)
    checks.count("n", n, 25, 500)
    checks.between("sigma", sigma, 0.1, 10)


# Data


class Data(NamedTuple):
    y: np.ndarray  # (size, n)
    new: np.ndarray  # (size, NEW, n)
    seed: np.ndarray  # of each network's starting weights


def design_points(n: int) -> np.ndarray:
    return (np.arange(n) + 0.5) / n


def probes(n: int) -> np.ndarray:
    """The positions of five design points, whose losses are also kept one by one."""
    return np.linspace(0, n - 1, 5).astype(int)


def powers(x: np.ndarray, degree: int) -> np.ndarray:
    """t, t², … as columns, where t = 2x − 1 runs from −1 to 1."""
    return (2 * x[:, None] - 1) ** np.arange(1, degree + 1)


def truth(curve: str, n: int) -> np.ndarray:
    return CURVES[curve](design_points(n))


def draw(rng: np.random.Generator, size: int, curve: str, n: int, sigma: float) -> Data:
    responses = truth(curve, n) + sigma * rng.standard_normal((size, 1 + NEW, n))
    return Data(responses[:, 0], responses[:, 1:], rng.integers(2**32, size=size))


# Methods


def evaluate_fit(fit: np.ndarray, data: Data) -> Outcomes:
    """The fitted values, and their squared and 0-1 losses on the new responses."""
    squared = np.mean((data.new - fit[:, None]) ** 2, axis=1)
    wrong = (data.new >= CUT) != (fit[:, None] >= CUT)
    return {
        "fit": fit,
        "test_loss": squared.mean(axis=1),
        "point_loss": squared[:, probes(fit.shape[1])],
        "test_error": wrong.mean(axis=(1, 2)),
        "train_loss": np.mean((data.y - fit) ** 2, axis=1),
    }


def fit_batch(model: Any, features: np.ndarray, data: Data) -> Outcomes:
    """One call fits a whole batch, for a model that treats each column of y separately."""
    fit = model.fit(features, data.y.T).predict(features)
    return evaluate_fit(fit.T.reshape(data.y.shape), data)


def fit_smoother(model: Any, features: np.ndarray, data: Data) -> Outcomes:
    """A linear smoother is cheap, so it is also fitted to each set of new responses.

    `spread` is the variance of those fits, averaged over the design points.
    """
    size, _, n = data.new.shape
    new_fits = model.fit(features, data.new.reshape(-1, n).T).predict(features)
    spread = new_fits.reshape(n, size, NEW).var(axis=2, ddof=1).mean(axis=0)
    return fit_batch(model, features, data) | {"spread": spread}


def fit_penalised(fit: Callable[..., Outcomes], model: Any, n: int, data: Data) -> Outcomes:
    outcomes = fit(model, powers(design_points(n), DEGREE), data)
    beta = model.coef_.reshape(-1, DEGREE)
    return outcomes | {"beta": beta, "zeros": np.sum(beta == 0, axis=1)}


def least_squares(data: Data, complexity: int, n: int) -> Outcomes:
    degree = SETTINGS["least_squares"][complexity - 1]
    return fit_smoother(LinearRegression(), powers(design_points(n), degree), data)


def ridge(data: Data, complexity: int, n: int) -> Outcomes:
    return fit_penalised(fit_smoother, Ridge(SETTINGS["ridge"][complexity - 1]), n, data)


def lasso(data: Data, complexity: int, n: int) -> Outcomes:
    alpha = SETTINGS["lasso"][complexity - 1] / (2 * n)  # scikit-learn divides the squares by 2n
    model = Lasso(alpha, precompute=True, tol=1e-8, max_iter=100_000, random_state=0)
    return fit_penalised(fit_batch, model, n, data)


def knn(data: Data, complexity: int, n: int) -> Outcomes:
    return fit_smoother(
        KNeighborsRegressor(SETTINGS["knn"][complexity - 1]), design_points(n)[:, None], data
    )


def nadaraya_watson(data: Data, complexity: int, n: int) -> Outcomes:
    model = NadarayaWatson(SETTINGS["nadaraya_watson"][complexity - 1])
    return fit_smoother(model, design_points(n)[:, None], data)


def cart(data: Data, complexity: int, n: int) -> Outcomes:
    model = DecisionTreeRegressor(max_leaf_nodes=SETTINGS["cart"][complexity - 1], random_state=0)
    x = design_points(n).astype(np.float32)[:, None]  # as the checks that we skip would make it
    with config_context(skip_parameter_validation=True):
        fits = [model.fit(x, y, check_input=False).predict(x, check_input=False) for y in data.y]
    return evaluate_fit(np.array(fits), data)


def monotonic(data: Data, complexity: int, n: int) -> Outcomes:
    """The closest fit that is constant on each of some equal bins, and never rises."""
    bins = np.floor(design_points(n) * SETTINGS["monotonic"][complexity - 1])
    _, starts, counts = np.unique(bins, return_index=True, return_counts=True)
    means = np.add.reduceat(data.y, starts, axis=1) / counts
    fits = [isotonic_regression(row, weights=counts, increasing=False).x for row in means]
    return evaluate_fit(np.repeat(fits, counts, axis=1), data)


def network(data: Data, complexity: int, n: int) -> Outcomes:
    units, x = SETTINGS["network"][complexity - 1], 6 * design_points(n)[:, None] - 3
    fits = [
        Network(units, alpha=0.03, tol=2e-3, max_iter=2000, random_state=seed).fit(x, y).predict(x)
        for y, seed in zip(data.y, data.seed, strict=True)
    ]
    return evaluate_fit(np.array(fits), data)


METHODS: dict[str, Callable[..., Outcomes]] = {
    method.__name__: method
    for method in (least_squares, ridge, lasso, knn, nadaraya_watson, cart, monotonic, network)
}


def skip(curve: str, method: str) -> bool:
    return curve == "jump" and method in METHODS and method not in RIVALS


# Theory
#
# A linear smoother's fitted values at the design points are H @ y, where H is its hat matrix. With
# independent noise of variance σ², they have mean H @ f and covariance σ²·H @ H'.


def polynomial_hat(x: np.ndarray, degree: int, penalty: float = 0.0) -> np.ndarray:
    """Minimises the residual sum of squares plus penalty·|β|². The intercept is free."""
    features = powers(x, degree)
    u, singular, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    return 1 / len(x) + u * (singular**2 / (singular**2 + penalty)) @ u.T


def knn_hat(x: np.ndarray, k: int) -> np.ndarray:
    """Averages the k nearest points, of which the point itself is one."""
    ranks = np.abs(x[:, None] - x).argsort(axis=1).argsort(axis=1)
    return (ranks < k) / k


def kernel_hat(x: np.ndarray, bandwidth: float) -> np.ndarray:
    """Nadaraya-Watson, with a normal kernel whose standard deviation is the bandwidth."""
    return special.softmax(-(((x[:, None] - x) / bandwidth) ** 2) / 2, axis=1)


def bias_and_variance(
    hat: np.ndarray, f: np.ndarray, sigma: float
) -> tuple[np.ndarray, np.ndarray]:
    """At each design point, when the true means are f."""
    return hat @ f - f, sigma**2 * np.sum(hat**2, axis=1)


LINEAR = ("least_squares", "ridge", "knn", "nadaraya_watson")


@cache
def hat_matrix(method: str, complexity: int, n: int) -> np.ndarray:
    x, setting = design_points(n), SETTINGS[method][complexity - 1]
    if method == "least_squares":
        return polynomial_hat(x, setting)
    if method == "ridge":
        return polynomial_hat(x, DEGREE, setting)
    if method == "knn":
        return knn_hat(x, setting)
    return kernel_hat(x, setting)


def theory(
    method: str, outcome: str, curve: str, complexity: int, n: int, sigma: float
) -> dict[str, float]:
    if method not in LINEAR:
        return {}
    f = truth(curve, n)
    hat = hat_matrix(method, complexity, n)
    bias, variance = bias_and_variance(hat, f, sigma)
    if outcome.startswith("fit_"):
        j = int(outcome.removeprefix("fit_")) - 1
        return {"mean": f[j] + bias[j], "bias": bias[j], "variance": variance[j]}
    mse = np.mean(bias**2 + variance)
    is_plus, predicts_plus = ndtr((f - CUT) / sigma), ndtr((f + bias - CUT) / np.sqrt(variance))
    return {
        "fit": {"squared_bias": np.mean(bias**2), "variance": variance.mean(), "mse": mse},
        "test_loss": {"mean": sigma**2 + mse},
        "train_loss": {"mean": sigma**2 + mse - 2 * sigma**2 * np.trace(hat) / n},
        "spread": {"mean": variance.mean()},
        "test_error": {
            "mean": np.mean(is_plus * (1 - predicts_plus) + (1 - is_plus) * predicts_plus)
        },
    }.get(outcome, {})


# Exhibits: the tables behind the chapter's figures


def points_table() -> pd.DataFrame:
    """The design, with P(Y reaches the cut | x)."""
    table = pd.concat(
        pd.DataFrame({"curve": c, "x": design_points(N), "f": truth(c, N)}) for c in CURVES
    )
    is_probe = table.index.isin(probes(N))
    return table.assign(probe=is_probe, cut=CUT, chance=ndtr((table.f - CUT) / SIGMA))


def settings_table() -> pd.DataFrame:
    """The setting of each method at each complexity."""
    return pd.DataFrame(SETTINGS, dtype=float).assign(complexity=range(1, 7))


def example_table(rng: np.random.Generator) -> pd.DataFrame:
    """One sample, and its k-NN fit at each complexity."""
    data = draw(rng, 1, "wave", N, SIGMA)
    fits = {f"fit_{step}": knn(data, step, N)["fit"][0] for step in range(1, 7)}
    return pd.DataFrame({"x": design_points(N), "y": data.y[0], **fits})


def slides_table(rng: np.random.Generator) -> pd.DataFrame:
    """Twenty-five samples of each size and their fits, with the exact parts of the risk."""
    rows = []
    for n in (25, 50, 100, 200):
        data = draw(rng, 25, "wave", n, SIGMA)
        shared = {"n": n, "x": design_points(n), "f": truth("wave", n), "noise": SIGMA**2}
        for method, step in itertools.product(("knn", "least_squares"), range(1, 7)):
            known = partial(theory, method, curve="wave", complexity=step, n=n, sigma=SIGMA)
            exact = {name: known(name)["mean"] for name in ("train_loss", "test_loss")}
            exact |= {name: known("fit")[name] for name in ("squared_bias", "variance")}
            fits = METHODS[method](data, step, n)["fit"]
            row = shared | exact | {"method": method, "setting": SETTINGS[method][step - 1]}
            rows += [row | {"y": y, "fit": fit} for y, fit in zip(data.y, fits, strict=True)]
    return pd.DataFrame(rows)


# Claims: what theory says that the results will show, and controls that are known to be false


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


def cell_at(results: Results, method: str, complexity: int, curve: str = "wave") -> Cell:
    return results.at(method=method, complexity=complexity, curve=curve, n=N, sigma=SIGMA)


def bias_plus_variance(cell: Cell) -> Estimate:
    return cell.measure("squared_bias", "fit") + cell.measure("variance", "fit")


def describe(cell: Cell) -> str:
    method, unit = cell["method"], UNITS[cell["method"]]
    return f"{NAMES[method]} with {unit} = {SETTINGS[method][cell['complexity'] - 1]:g}"


def cells_wave_first(results: Results, **where: Any) -> list[Cell]:
    """All the cells, with those of the wave first."""
    return sorted(results.cells(**where), key=lambda cell: cell["curve"] != "wave")


@claims.add(
    "For any learner, squared risk is noise + bias² + variance, on average over x.",
    figure="fig-pb-complexity",
)
def adds_up(results: Results) -> Iterator[Check]:
    for cell in cells_wave_first(results):
        ratio = cell.mean("test_loss") / (cell["sigma"] ** 2 + bias_plus_variance(cell))
        yield equals(
            ratio, 1, margin=0.1, what=f"risk over the sum of its parts, for {describe(cell)}"
        )


@claims.control("Squared risk is bias² + variance, with no noise term.", figure="fig-pb-pointwise")
def no_noise(results: Results) -> Iterator[Check]:
    cell = cell_at(results, "knn", 3)
    what = f"risk less those two parts, for {describe(cell)}"
    yield equals(cell.mean("test_loss") - bias_plus_variance(cell), 0, margin=SIGMA**2, what=what)


def unexplained(cell: Cell, k: int, j: int) -> Estimate:
    """The risk at the k-th probe, which is design point j, less its three parts.

    The corrected bias² and the variance sum to the MSE in any sample. The difference is taken
    within each replicate, so that a fit which is far off cancels.
    """
    f = truth(cell["curve"], cell["n"])[j]
    rest = cell.mean(lambda point_loss, fit: point_loss[:, k] - (fit[:, j] - f) ** 2)
    return rest - cell["sigma"] ** 2


@claims.add("The three parts also add up at each x.", figure="fig-pb-pointwise")
def adds_up_pointwise(results: Results) -> Iterator[Check]:
    for cell in sorted(cells_wave_first(results), key=lambda cell: cell["method"] != "knn"):
        x = design_points(cell["n"])
        for k, j in enumerate(probes(cell["n"])):
            ratio = 1 + unexplained(cell, k, j) / (cell["sigma"] ** 2 + cell.mse(f"fit_{j + 1}"))
            what = f"risk over the sum of its parts at x = {x[j]:.2f}, for {describe(cell)}"
            yield equals(ratio, 1, margin=0.2, what=what)


@claims.add(
    "At its design points, a linear smoother H has the mean variance σ² tr(HHᵀ)/n.",
    figure="fig-pb-complexity",
)
def exact_variance(results: Results) -> Iterator[Check]:
    for cell in cells_wave_first(results, method=LINEAR):
        expected, what = cell.theory("variance", "fit"), f"variance of {describe(cell)}"
        yield equals(cell.mean("spread"), expected, margin=0.12 * expected, what=what)


@claims.add(
    "At its design points, a linear smoother H has the bias Hμ − μ.", figure="fig-pb-pointwise"
)
def exact_bias(results: Results) -> Iterator[Check]:
    for cell in cells_wave_first(results, method=LINEAR):
        for j in probes(cell["n"]):
            name = f"fit_{j + 1}"
            margin, expected = 0.5 * cell.theory("variance", name) ** 0.5, cell.theory("bias", name)
            what = f"bias at x = {design_points(cell['n'])[j]:.2f} of {describe(cell)}"
            yield equals(cell.measure("bias", name), expected, margin=margin, what=what)


@claims.add(
    "A linear smoother's expected training loss is below its risk by 2σ² tr(H)/n.",
    figure="fig-pb-trade-off",
)
def optimism(results: Results) -> Iterator[Check]:
    for cell in cells_wave_first(results, method=LINEAR):
        expected = cell.theory("mean", "test_loss") - cell.theory("mean", "train_loss")
        gap = cell.mean("test_loss") - cell.mean("train_loss")
        what = f"risk less training loss of {describe(cell)}"
        yield equals(gap, expected, margin=0.2 * cell["sigma"] ** 2, what=what)


def squared_bias_in_fours(cell: Cell, *, corrected: bool) -> Estimate:
    """The mean of many small studies' estimates, each made from four replicates."""

    def estimates(fit: np.ndarray) -> np.ndarray:
        groups = fit[: len(fit) // 4 * 4].reshape(-1, 4, cell["n"])
        squares = (groups.mean(axis=1) - truth(cell["curve"], cell["n"])) ** 2
        if corrected:
            squares -= groups.var(axis=1, ddof=1) / 4
        by_group = squares.mean(axis=1)
        return np.append(by_group, np.full(len(fit) - len(by_group), np.nan))

    return cell.mean(estimates)


def fours_are_right(cell: Cell, *, corrected: bool) -> Check:
    expected, excess = cell.theory("squared_bias", "fit"), cell.theory("variance", "fit") / 4
    what = f"mean squared bias found by studies of four replicates, for {describe(cell)}"
    squared_bias = squared_bias_in_fours(cell, corrected=corrected)
    return equals(squared_bias, expected, margin=excess, what=what)


@claims.add(
    "A simulated squared bias, less the variance of the mean fit, is right on average.",
    figure="fig-pb-correction",
)
def correction(results: Results) -> Iterator[Check]:
    for complexity in (4, 5, 6):
        yield fours_are_right(cell_at(results, "knn", complexity), corrected=True)


@claims.control("An uncorrected squared bias is right on average.", figure="fig-pb-correction")
def no_correction(results: Results) -> Iterator[Check]:
    yield fours_are_right(cell_at(results, "knn", 6), corrected=False)


@claims.observe(
    "On the wave, each learner has less bias at its most flexible setting than at its most rigid, "
    "and each but the network has more variance.",
    figure="fig-pb-complexity",
)
def trade_off(results: Results) -> Iterator[Check]:
    """A few fits of a one-unit network stray far, so its variance is hard to bound."""
    for method in SETTINGS:
        rigid, flexible = cell_at(results, method, 1), cell_at(results, method, 6)
        for measure, check in (("squared_bias", below), ("variance", above)):
            if (method, measure) != ("network", "variance"):
                change = flexible.measure(measure, "fit") - rigid.measure(measure, "fit")
                what = f"change in the {measure.replace('_', ' ')} of {NAMES[method]}"
                yield check(change, what=what)


def extra_risk(cell: Cell, other: Cell) -> tuple[Estimate, str]:
    what = f"risk of {describe(cell)}, less that of {describe(other)}"
    return cell.mean("test_loss") - other.mean("test_loss"), what


@claims.observe(
    "On the wave, risk is U-shaped in flexibility for least squares, k-NN, Nadaraya–Watson and "
    "CART.",
    figure="fig-pb-complexity",
)
def u_shape(results: Results) -> Iterator[Check]:
    for method in ("knn", "least_squares", "nadaraya_watson", "cart"):
        for end in (6, 1):
            extra, what = extra_risk(cell_at(results, method, end), cell_at(results, method, 3))
            yield above(extra, what=what)


@claims.observe(
    "For ridge, the lasso, monotonic regression and the network the risk rises little or not at "
    "all: the most flexible setting is within 0.005 of the fourth, or better.",
    figure="fig-pb-complexity",
)
def levels_off(results: Results) -> Iterator[Check]:
    for method in ("ridge", "lasso", "monotonic", "network"):
        extra, what = extra_risk(cell_at(results, method, 6), cell_at(results, method, 4))
        yield below(extra, 0.005, what=what)


@claims.observe(
    "The better learner depends on the truth. On the wave a cubic beats a tree of any of the six "
    "sizes. On the jump a tree with two leaves beats a polynomial of any of the six degrees.",
    figure="fig-pb-rivals",
)
def truth_decides(results: Results) -> Iterator[Check]:
    for curve, winner, loser in (
        ("jump", ("cart", 1), "least_squares"),
        ("wave", ("least_squares", 3), "cart"),
    ):
        for complexity in range(1, 7):
            cells = cell_at(results, loser, complexity, curve), cell_at(results, *winner, curve)
            extra, what = extra_risk(*cells)
            yield above(extra, what=f"{what}, on the {curve}")


@claims.control("The fit with the least bias predicts best.", figure="fig-pb-trade-off")
def unbiased_is_best(results: Results) -> Iterator[Check]:
    extra, what = extra_risk(cell_at(results, "knn", 6), cell_at(results, "knn", 3))
    yield below(extra, what=what)


@claims.add(
    "On the wave, a small ridge penalty beats least squares of the same degree.",
    figure="tbl-pb-ridge",
)
def shrinkage_pays(results: Results) -> Iterator[Check]:
    unpenalised = cell_at(results, "least_squares", SETTINGS["least_squares"].index(DEGREE) + 1)
    extra, what = extra_risk(cell_at(results, "ridge", 6), unpenalised)
    yield below(extra, what=what)


@claims.observe(
    "With λ of 1 or more, the lasso sets over one of five coefficients to exactly 0 on average.",
    figure="fig-pb-sparsity",
)
def sparsity(results: Results) -> Iterator[Check]:
    for cell in (cell_at(results, "lasso", complexity) for complexity in (3, 2, 1)):
        yield above(cell.mean("zeros"), 1, what=f"mean number of zeros for {describe(cell)}")


@claims.observe(
    "A monotone constraint lowers the risk on the ramp, where it is true, and adds bias on the "
    "wave, where it is not.",
    figure="fig-pb-monotonic",
)
def constraint(results: Results) -> Iterator[Check]:
    cell = cell_at(results, "monotonic", 6, "ramp")  # 1-NN is the same fit with no constraint
    change = cell.mean("test_loss") - cell.but(method="knn").mean("test_loss")
    yield below(change, what="change in risk that the constraint brings on the ramp")
    extra_bias = cell.but(curve="wave").measure("squared_bias", "fit") - cell.measure(
        "squared_bias", "fit"
    )
    yield above(extra_bias, what="its squared bias on the wave, less that on the ramp")


def zero_one_parts(cell: Cell, *, weighted: bool) -> Estimate:
    """Domingos's noise, bias and variance, combined with his weights or simply added."""
    chance = ndtr((truth(cell["curve"], cell["n"]) - CUT) / cell["sigma"])
    noise = np.minimum(chance, 1 - chance)
    # A linear smoother's fit is normal, so its main prediction is the class of its exact mean.
    main = np.array([cell.theory("mean", f"fit_{j + 1}") for j in range(cell["n"])]) >= CUT

    def total(fit: np.ndarray) -> np.ndarray:
        bias, deviates = main != (chance >= 0.5), main != (fit >= CUT)
        if weighted:
            return np.mean(noise + (1 - 2 * noise) * (bias + (1 - 2 * bias) * deviates), axis=1)
        return np.mean(noise + bias + deviates, axis=1)

    return cell.mean(total)


def parts_give_the_risk(cell: Cell, *, weighted: bool) -> Check:
    gap = cell.mean("test_error") - zero_one_parts(cell, weighted=weighted)
    return equals(gap, 0, margin=0.01, what=f"error rate less that sum, for {describe(cell)}")


@claims.add(
    "With two classes, Domingos's weighted sum of noise, bias and variance is the 0-1 risk.",
    figure="fig-pb-zero-one",
)
def domingos(results: Results) -> Iterator[Check]:
    for cell in cells_wave_first(results, method=LINEAR):
        yield parts_give_the_risk(cell, weighted=True)


@claims.control("The 0-1 risk is the plain sum of those parts.", figure="fig-pb-zero-one")
def zero_one_adds(results: Results) -> Iterator[Check]:
    for complexity in range(6, 0, -1):
        yield parts_give_the_risk(cell_at(results, "knn", complexity), weighted=False)


# The study


study = Study(
    name="prediction-bias-variance",
    aim="How does the error of a prediction split into noise, bias and variance?",
    scenarios=grid(curve="wave", complexity=range(1, 7), n=N, sigma=SIGMA)
    + grid(curve="ramp", complexity=6, n=N, sigma=SIGMA)
    + grid(curve="jump", complexity=range(1, 7), n=N, sigma=SIGMA),
    validate=validate,
    draw=draw,
    batched=True,
    block=25,
    shared=["complexity"],
    methods=METHODS,
    skip=skip,
    reps=800,
    truth={"fit": truth},
    theory=theory,
    reference="least_squares",
    main=("test_loss", "mean"),
    claims=claims,
    exhibits={
        "points": points_table,
        "settings": settings_table,
        "example": example_table,
        "slides": slides_table,
    },
)
