"""A histogram has the shape of the data, also where they take only some values."""

import numpy as np
import pandas as pd
import pytest

import montestudy
from montereport.present.plots import histogram


def bars_of(values):
    return histogram.bars(values, *histogram.central_range(values))


@pytest.mark.parametrize("points", [2, 7, 41, 50, 61, 100, 101, 137, 250, 1000])
@pytest.mark.parametrize("times", [1, 10])
@pytest.mark.parametrize(
    "scaled",
    [
        lambda k: k,
        lambda k: k / 30 - 7,
        lambda k: 1e6 + 5 * k,
        lambda k: (k / 7).round(2),
        lambda k: (k / 7).astype(np.float32).astype(float),
    ],
    ids=["whole", "shares", "far", "rounded", "single-precision"],
)
def test_values_that_are_equally_common_give_a_flat_histogram(points, times, scaled):
    heights = bars_of(scaled(np.repeat(np.arange(float(points)), times))).heights
    drawn = heights[heights > 0]
    assert drawn == pytest.approx(drawn[0])
    assert points <= 10 or len(drawn) == len(heights)


def test_tied_ranks_give_no_spikes():
    ranks = np.concatenate([np.repeat(np.arange(230.0), 20), np.arange(230) + 0.5])
    heights = bars_of(ranks).heights
    assert heights[:-1] == pytest.approx(heights[0])


def test_each_of_a_few_values_has_a_bar_with_its_own_count():
    values, counts = np.sqrt(np.arange(12)), np.arange(30, 42)
    heights, edges = bars_of(np.repeat(values, counts))
    assert (heights * np.diff(edges))[np.searchsorted(edges, values) - 1] == pytest.approx(counts)
    assert heights[heights > 0] / heights[0] == pytest.approx(counts / counts[0])


def test_a_real_spike_shows_and_continuous_values_get_equal_bins():
    assert list(bars_of(np.repeat(np.arange(50.0), [60] + [20] * 49)).heights) == [60] + [20] * 49
    edges = bars_of(np.random.default_rng(1).normal(size=1000)).edges
    assert np.diff(edges) == pytest.approx([np.ptp(edges) / 40] * 40)


def test_methods_on_different_lattices_are_each_flat():
    k = np.tile(np.arange(50), 20)
    table = pd.DataFrame({"method": np.repeat(["a", "b"], 1000), "b": np.append(k, 0.7 * k + 3)})
    (ax,) = montestudy.summarise(table, estimate="b", truth=0).plot("distribution").axes
    assert [np.ptp(patch.get_data().values) for patch in ax.patches] == pytest.approx([0, 0])
