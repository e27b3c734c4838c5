"""A study that resamples a data set of 100 MB."""

import numpy as np

from montestudy import Study, grid

POPULATION = np.sin(np.arange(12_500_000.0))

study = Study(
    name="big-constant",
    scenarios=grid(n=range(10, 110)),
    draw=lambda rng, n: POPULATION[rng.integers(len(POPULATION), size=n)],
    methods={"mean": lambda x: x.mean()},
)
