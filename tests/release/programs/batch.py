"""A batched study, whose block size depends on a factor."""

from montestudy import Study, grid


def draw(rng, size, n, scale):
    return scale * rng.random((size, n))


def largest(x):
    return x.max(axis=1)


def noisy(x, rng):
    return {"estimate": x[:, 0] + rng.random(len(x)), "pair": x[:, :2]}


study = Study(
    name="batch",
    scenarios=grid(n=[2, 5], scale=[1.0, 2.0]),
    draw=draw,
    methods={"largest": largest, "noisy": noisy},
    batched=True,
    block=lambda n: 80 // n,
    shared=["scale"],
    truth=lambda scale: scale,
    reps=100,
)
