"""Given enough data, does a classifier become as good as any can be, and how fast?

Four classifiers are fitted to ever larger samples from four problems, for which their models are
right or wrong. Each fitted rule is given its exact risk.

data/README.md defines the columns of its tables.
"""

from montestudy import Study
from montestudy.catalog.bayes_convergence import exhibits
from montestudy.catalog.bayes_convergence.claims import claims
from montestudy.catalog.bayes_convergence.levels import DELTAS, LARGE, SIZES, sweep, validate
from montestudy.catalog.bayes_convergence.methods import LEARNERS, draw
from montestudy.catalog.bayes_convergence.theory import exact_risk
from montestudy.models import checks, scored
from montestudy.models.problems.families import PROBLEMS

CHAPTER = 4
TITLE = "Convergence to the Bayes loss"

study = Study(
    name="bayes-convergence",
    aim="Given enough data, does a classifier become as good as any can be, and how fast?",
    scenarios=[
        *sweep(problem=PROBLEMS, n=SIZES),
        *sweep(delta=DELTAS),
        *sweep(d=5),
        *sweep(problem="correlated", prior=0.75),
        *sweep(sampling="fixed", n=[20, 50, 200], d=[1, 2, 5, 10]),
        *sweep(sampling="fixed", n=[1000, LARGE]),
    ],
    validate=validate,
    draw=draw,
    batched=True,
    block=lambda n, d: checks.block_for(n * d),
    methods={name: scored(learner, coefficients=True) for name, learner in LEARNERS.items()},
    reps=5000,
    theory=exact_risk,
    reference="lda",
    main=("risk", "mean"),
    claims=claims,
    exhibits={
        "plateaus": exhibits.plateaus,
        "constants": exhibits.constants,
        "examples": exhibits.examples,
        "fits": exhibits.fits,
        "posteriors": exhibits.posteriors,
    },
)
