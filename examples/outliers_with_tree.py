"""The built-in outlier study with a decision tree added, on twelve of its scenarios."""

from sklearn.tree import DecisionTreeClassifier

from montestudy import catalog, grid
from montestudy.models import scored

tree = scored(DecisionTreeClassifier(max_depth=2), points=1024)

study = catalog.get("outliers").with_methods("lda", "logistic", tree=tree)
study = study.replace(
    name="outliers-with-tree",
    aim="Do the outliers that hurt LDA and logistic regression also hurt a small tree?",
    scenarios=grid(
        kind=["correct_side", "wrong_side"],
        eps=[0, 0.05],
        distance=[5, 20, 100],
        classes="one",
        n=200,
        d=2,
        delta=2,
    ),
    claims=(),  # the built-in claims and exhibits are about the full design
    exhibits={},
    reps=100,
)
