"""A scikit-learn pipeline against the Bayes loss. docs/examples.md discusses the results."""

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from montestudy import Study, grid
from montestudy.models import lda, qda, scored, two_classes


def draw(rng, n, problem):
    """The sample remembers its problem, so that a fitted rule can be given its true risk."""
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
