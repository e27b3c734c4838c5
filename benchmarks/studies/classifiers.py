"""One replicate: draw, fit LDA and logistic regression, compute their exact risks, store."""

from montestudy import Study, grid
from montestudy.models import lda, logistic, scored, two_classes
from montestudy.models.checks import block_for

study = Study(
    name="classifiers",
    scenarios=grid(n=200, d=2, delta=2.0),
    draw=lambda rng, size, n, d, delta: two_classes(d=d, delta=delta).draw(rng, n, size),
    batched=True,
    block=lambda n, d: block_for(n * d),
    methods={"lda": scored(lda), "logistic": scored(logistic)},
    main=("risk", "mean"),
)
