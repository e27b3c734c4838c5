"""How does the error of a prediction split into noise, bias and variance?"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

from montestudy import Cell, Check, Claims, Estimate, Results, Study, above, below, equals, grid
from montestudy.models import NadarayaWatson, checks, hat_matrices
from montestudy.models.hat_matrices import powers

CURVES = {"wave": lambda x: np.sin(2 * np.pi * x), "ramp": lambda x: np.cos(np.pi * x)}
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
LINEAR = ("least_squares", "ridge", "knn", "nadaraya_watson")
Outcomes = dict[str, np.ndarray]


class Data(NamedTuple):
    y: np.ndarray  # (size, n)
    new: np.ndarray  # (size, NEW, n)
    seed: np.ndarray  # of each network's starting weights


def design(n: int) -> np.ndarray:
    return (np.arange(n) + 0.5) / n


def probes(n: int) -> np.ndarray:
    """The positions of five design points, whose losses are also kept one by one."""
    return np.linspace(0, n - 1, 5).astype(int)


def truth(curve: str, n: int) -> np.ndarray:
    return CURVES[curve](design(n))


def validate(curve: str, complexity: int, n: int, sigma: float) -> None:
    checks.one_of("curve", curve, CURVES)
    checks.count("complexity", complexity, 1, 6)
    checks.count("n", n, 25, 500)
    checks.between("sigma", sigma, 0.1, 10)


def draw(rng: np.random.Generator, size: int, curve: str, n: int, sigma: float) -> Data:
    responses = truth(curve, n) + sigma * rng.standard_normal((size, 1 + NEW, n))
    return Data(responses[:, 0], responses[:, 1:], rng.integers(2**32, size=size))


def tested(fit: np.ndarray, data: Data) -> Outcomes:
    """The fitted values, and their squared and 0-1 losses on the new responses."""
    squared = np.mean((data.new - fit[:, None]) ** 2, axis=1)
    wrong = (data.new >= CUT) != (fit[:, None] >= CUT)
    return {
        "fit": fit,
        "test_loss": squared.mean(axis=1),
        "point_loss": squared[:, probes(fit.shape[1])],
        "test_error": wrong.mean(axis=(1, 2)),
    }


def together(model: Any, features: np.ndarray, data: Data) -> Outcomes:
    """One call fits a whole batch, for a model that treats each column of y separately."""
    fit = model.fit(features, data.y.T).predict(features)
    return tested(fit.T.reshape(data.y.shape), data)


def penalised(model: Any, n: int, data: Data) -> Outcomes:
    outcomes = together(model, powers(design(n), DEGREE), data)
    beta = model.coef_.reshape(-1, DEGREE)
    return outcomes | {"beta": beta, "zeros": np.sum(beta == 0, axis=1)}


def least_squares(data: Data, complexity: int, n: int) -> Outcomes:
    degree = SETTINGS["least_squares"][complexity - 1]
    return together(LinearRegression(), powers(design(n), degree), data)


def ridge(data: Data, complexity: int, n: int) -> Outcomes:
    return penalised(Ridge(SETTINGS["ridge"][complexity - 1]), n, data)


def lasso(data: Data, complexity: int, n: int) -> Outcomes:
    alpha = SETTINGS["lasso"][complexity - 1] / (2 * n)  # scikit-learn divides the squares by 2n
    model = Lasso(alpha, precompute=True, tol=1e-8, max_iter=100_000, random_state=0)
    return penalised(model, n, data)


def knn(data: Data, complexity: int, n: int) -> Outcomes:
    return together(KNeighborsRegressor(SETTINGS["knn"][complexity - 1]), design(n)[:, None], data)


def nadaraya_watson(data: Data, complexity: int, n: int) -> Outcomes:
    model = NadarayaWatson(SETTINGS["nadaraya_watson"][complexity - 1])
    return together(model, design(n)[:, None], data)


def cart(data: Data, complexity: int, n: int) -> Outcomes:
    model = DecisionTreeRegressor(max_leaf_nodes=SETTINGS["cart"][complexity - 1], random_state=0)
    x = design(n)[:, None]
    return tested(np.array([model.fit(x, y).predict(x) for y in data.y]), data)


def monotonic(data: Data, complexity: int, n: int) -> Outcomes:
    """The closest fit that is constant on each of some equal bins, and never rises."""
    bins = np.floor(design(n) * SETTINGS["monotonic"][complexity - 1])
    model = IsotonicRegression(increasing=False)
    return tested(np.array([model.fit_transform(bins, y) for y in data.y]), data)


def network(data: Data, complexity: int, n: int) -> Outcomes:
    model = MLPRegressor(
        hidden_layer_sizes=[SETTINGS["network"][complexity - 1]],
        activation="tanh", alpha=0.03, solver="lbfgs", tol=2e-3, max_iter=2000,
    )  # fmt: skip
    x = 6 * design(n)[:, None] - 3
    fits = [
        model.set_params(random_state=seed).fit(x, y).predict(x)
        for y, seed in zip(data.y, data.seed, strict=True)
    ]
    return tested(np.array(fits), data)


METHODS = {
    method.__name__: method
    for method in (least_squares, ridge, lasso, knn, nadaraya_watson, cart, monotonic, network)
}


@cache
def smoother(method: str, complexity: int, n: int) -> np.ndarray:
    x, setting = design(n), SETTINGS[method][complexity - 1]
    if method == "least_squares":
        return hat_matrices.polynomial(x, setting)
    if method == "ridge":
        return hat_matrices.polynomial(x, DEGREE, setting)
    return (hat_matrices.neighbours if method == "knn" else hat_matrices.kernel)(x, setting)


def theory(
    method: str, outcome: str, curve: str, complexity: int, n: int, sigma: float
) -> dict[str, float]:
    if method not in LINEAR:
        return {}
    f = truth(curve, n)
    bias, variance = hat_matrices.bias_and_variance(smoother(method, complexity, n), f, sigma)
    if outcome.startswith("fit_"):
        j = int(outcome.removeprefix("fit_")) - 1
        return {"mean": f[j] + bias[j], "bias": bias[j], "variance": variance[j]}
    mse = np.mean(bias**2 + variance)
    is_plus, says_plus = ndtr((f - CUT) / sigma), ndtr((f + bias - CUT) / np.sqrt(variance))
    return {
        "fit": {"squared_bias": np.mean(bias**2), "variance": variance.mean(), "mse": mse},
        "test_loss": {"mean": sigma**2 + mse},
        "test_error": {"mean": np.mean(is_plus * (1 - says_plus) + (1 - is_plus) * says_plus)},
    }.get(outcome, {})


def points() -> pd.DataFrame:
    """The design, with P(Y reaches the cut | x)."""
    table = pd.concat(pd.DataFrame({"curve": c, "x": design(N), "f": truth(c, N)}) for c in CURVES)
    is_probe = table.index.isin(probes(N))
    return table.assign(probe=is_probe, cut=CUT, chance=ndtr((table.f - CUT) / SIGMA))


def settings() -> pd.DataFrame:
    return pd.DataFrame(SETTINGS, dtype=float).assign(complexity=range(1, 7))


def example(rng: np.random.Generator) -> pd.DataFrame:
    """One sample, and its k-NN fit at each complexity."""
    data = draw(rng, 1, "wave", N, SIGMA)
    fits = {f"fit_{step}": knn(data, step, N)["fit"][0] for step in range(1, 7)}
    return pd.DataFrame({"x": design(N), "y": data.y[0], **fits})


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


@claims.add("Squared risk is noise + bias² + variance at each point.", figure="fig-pb-pointwise")
def adds_up_pointwise(results: Results) -> Iterator[Check]:
    for cell in results.cells():
        f, x = truth(cell["curve"], cell["n"]), design(cell["n"])
        for k, j in enumerate(probes(cell["n"])):
            mean, variance = cell.mean(f"fit_{j + 1}"), cell.variance(f"fit_{j + 1}")
            squared_bias = (mean - f[j]) ** 2 - variance / cell.reps
            total = cell["sigma"] ** 2 + squared_bias + variance
            ratio = cell.mean(f"point_loss_{k + 1}") / total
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
            yield equals(
                cell.measure("bias", name), cell.theory("bias", name), margin=margin, what=where
            )


def squared_bias_in_fours(cell: Cell, *, corrected: bool) -> Estimate:
    """The mean of many small studies' estimates, each made from four replicates."""

    def estimates(fit: np.ndarray) -> np.ndarray:
        groups = fit[: len(fit) // 4 * 4].reshape(-1, 4, cell["n"])
        squares = (groups.mean(axis=1) - truth(cell["curve"], cell["n"])) ** 2
        found = np.mean(squares - corrected * groups.var(axis=1, ddof=1) / 4, axis=1)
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


study = Study(
    name="prediction-bias-variance",
    aim="How does the error of a prediction split into noise, bias and variance?",
    scenarios=grid(curve="wave", complexity=range(1, 7), n=N, sigma=SIGMA)
    + grid(curve="ramp", complexity=6, n=N, sigma=SIGMA),
    validate=validate,
    draw=draw,
    batched=True,
    block=25,
    shared=["complexity"],
    methods=METHODS,
    reps=400,
    truth={"fit": truth},
    theory=theory,
    reference="least_squares",
    main=("test_loss", "mean"),
    claims=claims,
    exhibits={"points": points, "settings": settings, "example": example},
)
