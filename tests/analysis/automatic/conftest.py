"""Studies of every shape that the automatic report must cope with."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest

import montestudy
from montestudy import Claims, Study, equals, grid, vary

HOSTILE = [
    "a|b $x^$ <b>bold</b>",
    "`{python} 6*7` @fig-no",
    "{{< env HOME >}} ::: [x](y)",
    r'_#panic("t") \input ~ -- //',
]
HOSTILE_CODE = '''\
"""
```{python}
open("executed", "w")
```
{{< include secret.txt >}}
{{< env HOME >}}
::: {.callout-note}
  :::{#fig-no}
---
title: taken over
---
$$ <script>alert(1)</script> `{python} 6*7` @fig-no <!-- hidden -->
"""
x = 1  # <1>
#| echo: false
'''


def draw(rng, size, n=10, sd=1.0):
    return sd * rng.standard_normal((size, n))


def shrunk(x, weight=1.0):
    return {"estimate": weight * x.mean(axis=1), "se": x.std(axis=1, ddof=1) / x.shape[1] ** 0.5}


def shifted(x, effect, weight=1.0):
    return shrunk(x + effect, weight)


def broken(x, n):
    if n == 20:
        raise ValueError(f"it broke {HOSTILE[1]} {'/long' * 30}")
    return shrunk(x)


def noisy(x):
    warnings.warn(HOSTILE[2], stacklevel=1)
    return shrunk(x, 0.5)


def several(count, name="shrink {}"):
    return {name.format(k): functools.partial(shrunk, weight=1 - k / 20) for k in range(count)}


def unbiased_claim():
    claims = Claims()

    @claims.add(f"No bias {HOSTILE[1]} {HOSTILE[2]}")
    def unbiased(results):
        yield equals(results.cells()[0].mean(), 0, margin=1, what=HOSTILE[0])

    return claims


SHAPES = {
    "single": {"methods": several(1)},
    "curves": {
        "scenarios": grid(n=[5, 20, 100], sd=[1.0, 3.0]),
        "baseline": {"sd": 1.0},
        "theory": lambda n, sd, method, outcome: (
            {"mse": sd**2 / n} if (method, outcome) == ("shrink 0", "estimate") else {}
        ),
    },
    "lollipop": {"scenarios": grid(law=["normal", "skewed", "heavy"], paired=[False, True])},
    "nested": {
        "scenarios": grid(n=[5, 20, 80], sd=[1.0, 2.0], law=["a", "b", "c"], rho=[0.0, 0.5, np.inf])
    },
    "twelve": {"methods": several(12, "a long name for method number {} of the twelve")},
    "no-truth": {"truth": None, "scenarios": grid(n=[5, 20])},
    "vector": {"methods": {"first": lambda x: {"beta": x[:, :3]}}, "truth": {"beta": [0, 0, 1]}},
    "part-failed": {"methods": {"bad": broken, "good": shrunk}, "scenarios": grid(n=[5, 20])},
    "no-values": {"methods": {"nan": lambda x: x[:, 0] * np.nan}},
    "skips": {
        "scenarios": grid(n=[5, 20]),
        "skip": lambda n, method: (n, method) == (5, "shrink 0"),
    },
    "one-rep": {"reps": 1, "scenarios": grid(n=[5, 20])},
    "constant": {"methods": {"zero": lambda x: {"estimate": 0 * x[:, 0], "se": 0 * x[:, 0]}}},
    "p-values": {"methods": {"test": lambda x: {"p_value": np.abs(x[:, 0]) % 1}}, "truth": None},
    "effects": {
        "scenarios": grid(effect=[0.0, 0.4, 0.8]),
        "methods": {"full": shifted, "half": functools.partial(shifted, weight=0.5)},
        "truth": lambda effect: effect,
        "shared": ["effect"],
        "main": "power",
    },
    "tuned": {
        "scenarios": grid(n=[5, 20], sd=[1.0, 3.0]),
        "methods": {"shrunk": vary(shrunk, weight=[0.25, 0.5, 0.9]), "plain": shrunk},
        "truth": 0.1,
        "reps": 400,
        "labels": {"n": "Size $n$", "sd": r"$\sigma^2$", "plain": "Plain σ & θ̂₁ ≤ 5%"},
    },
    "hostile": {
        "aim": " ".join(HOSTILE),
        "scenarios": grid(**{HOSTILE[0]: HOSTILE[1:3]}, n=[5, 20]),
        "methods": {HOSTILE[1]: shrunk, HOSTILE[2]: noisy, HOSTILE[3]: broken},
        "claims": unbiased_claim(),
    },
}


def declare(name, **changes):
    settings = {"methods": several(2), "truth": 0.0, "reps": 40, "block": 40} | changes
    return Study(name=name, draw=draw, batched=True, **settings)


@pytest.fixture(scope="session")
def shaped(tmp_path_factory):
    """The results of the study with a given shape."""
    out = tmp_path_factory.mktemp("shapes")

    @functools.cache
    def results(shape):
        if shape == "imported":
            values = np.random.default_rng(1).normal(size=40)
            table = pd.DataFrame({"b": values, "s": 1.0, "m": ["x", "y"] * 20})
            return montestudy.summarise(table, estimate="b", se="s", method="m", truth=0)
        return montestudy.run(declare(shape, **SHAPES[shape]), out=out, jobs=1, quiet=True)

    return results


@pytest.fixture(params=[*SHAPES, "imported"])
def any_results(request, shaped):
    return shaped(request.param)


@pytest.fixture
def hostile():
    return HOSTILE, HOSTILE_CODE
