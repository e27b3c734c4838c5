"""A study with many outcomes."""

from montestudy import Study, grid

study = Study(
    name="wide",
    scenarios=grid(width=1000),
    draw=lambda rng, size, width: rng.random((size, width)),
    methods={"all": lambda x: {"v": x}},
    batched=True,
)
