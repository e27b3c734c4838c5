"""A batched study whose methods reach the code of montestudy.models and of scikit-learn."""

from sklearn.tree import DecisionTreeClassifier

from montestudy import Study, grid
from montestudy.models import lda, logistic, robust_lda, scored, two_classes


def draw(rng, size, problem, n):
    return two_classes(problem).draw(rng, n, size)


study = Study(
    name="batched-models",
    scenarios=grid(problem=["spherical", "mixture"], n=30),
    draw=draw,
    methods={
        "lda": scored(lda, points=256),
        "logistic": scored(logistic, points=256),
        "robust_lda": scored(robust_lda, points=256),
        "tree": scored(DecisionTreeClassifier(max_depth=2), points=256),
    },
    batched=True,
    block=50,
    reference="lda",
    reps=100,
)
