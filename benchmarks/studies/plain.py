"""A user's plain, unbatched study: the mean of 20 values."""

from montestudy import Study, grid

study = Study(
    name="plain",
    scenarios=grid(n=20),
    draw=lambda rng, n: rng.standard_normal(n),
    methods={"mean": lambda x: {"estimate": x.mean()}},
    truth=0.0,
)
