"""What does more data guarantee? Three meanings of "consistent", and a bound for finite n.

As n grows, an estimate may settle down, a training loss may meet the risk, and the risk may reach
the Bayes loss. `METHODS_OF` in methods.py says which methods run on each problem.

Columns, beside the shared ones in data/README.md:

- `problem`: A law for the MLE (`exponential`, `gamma`), or `spherical`, `mixture` or
  `many_features`.
- `estimate`, `drift`: The MLE of an exponential rate, and its worst error from the first tenth of
  the sample onwards.
- `log_likelihood`, `divergence`: The average log-likelihood at θ = 2, and the Kullback–Leibler
  divergence to the fitted law.
- `train_loss`: Of the flexible classifiers, only `knn_1`, `full_tree`, and `knn` on `spherical`
  have it.
- `worst_gap`: The largest difference between training loss and risk in the class of thresholds.

Exhibits:

- `limits`: The `excess_risk` that a method tends to, and the `bayes_loss`.
- `bounds`: Hoeffding's radius for the `union` of the class, and for a `single` rule.
- `errors`: The exact mean absolute `error` of the MLE.
- `paths`, `curves`: The MLE along each growing `path`. The expected log-likelihood and divergence
  along `theta`.
- `regions`: What each method predicts on a grid (`y`), and the `sample` that it was fitted to.
"""

from functools import partial

from montestudy import Study, grid
from montestudy.catalog.consistency import exhibits
from montestudy.catalog.consistency.claims import claims
from montestudy.catalog.consistency.levels import BOUND_SIZES, LAWS, MLE_SIZES, SIZES
from montestudy.catalog.consistency.methods import (
    METHODS_OF,
    SCHEDULES,
    best_threshold,
    classify,
    draw,
    mle,
    unfitted,
    validate,
)
from montestudy.catalog.consistency.theory import theory, truth
from montestudy.models import lda, scored

CHAPTER = 8
TITLE = "Three meanings of consistency"

study = Study(
    name="consistency",
    aim="What does more data guarantee?",
    scenarios=grid(problem=list(LAWS), n=MLE_SIZES)
    + grid(problem=["spherical", "mixture"], n=SIZES)
    + grid(problem="many_features", n=BOUND_SIZES),
    validate=validate,
    draw=draw,
    methods={
        "mle": mle,
        "lda": scored(lda, coefficients=True),
        "fixed_rule": scored(partial(unfitted, 1, 0)),
        "constant": scored(partial(unfitted, 0, 1), coefficients=True),
        "best_threshold": best_threshold,
        **{name: partial(classify, name) for name in SCHEDULES},
    },
    skip=lambda problem, method: method not in METHODS_OF[problem],
    reps=400,
    truth=truth,
    theory=theory,
    reference="lda",
    claims=claims,
    exhibits={
        "limits": exhibits.limits,
        "bounds": exhibits.bounds,
        "errors": exhibits.errors,
        "paths": exhibits.paths,
        "curves": exhibits.curves,
        "regions": exhibits.regions,
    },
)
