"""How close do three classifiers come to the Bayes loss, the lowest risk that any rule can have?

docs/examples.md discusses the results.
"""

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from montestudy import Study, grid
from montestudy.models import lda, qda, scored, two_classes


def draw(rng, n, problem):
    """A training sample of n points from one of three problems with two classes."""
    # The sample records its problem, from which `scored` computes a fitted rule's true risk.
    return two_classes(problem).draw(rng, n)


study = Study(
    name="against-bayes",
    aim="How close does a support vector machine come to the Bayes loss, beside LDA and QDA?",
    scenarios=grid(problem=["spherical", "unequal_covariance", "mixture"], n=[30, 100, 300]),
    draw=draw,
    methods={
        "lda": scored(lda),
        "qda": scored(qda),
        "svm": scored(make_pipeline(StandardScaler(), SVC()), points=1024),
    },
    reference="lda",
    main=("excess_risk", "mean"),
    reps=100,
)
