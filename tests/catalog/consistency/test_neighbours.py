import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from montestudy import InputError
from montestudy.catalog.consistency.neighbours import Neighbours, limiting_risk
from montestudy.models import two_classes


@pytest.mark.parametrize("k", [1, 15, 301])
def test_the_vote_is_scikit_learns(k):
    x, y, *_ = two_classes("mixture", prior=0.7).draw(np.random.default_rng(k), 900)
    ours, theirs = (rule(k).fit(x[:400], y[:400]) for rule in (Neighbours, KNeighborsClassifier))
    assert ours.predict(x).tolist() == theirs.predict(x).tolist()


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize(
    ("k", "risk"), [(1, 0.22479975), (3, 0.19153871), (5, 0.18018495), (15, 0.16643901)]
)
def test_limits_match_the_reference(k, risk, d):
    assert limiting_risk(two_classes("spherical", d), k) == pytest.approx(risk, abs=1e-6)


@pytest.mark.parametrize("k", [-1, 0, 2])
def test_k_must_be_odd_and_positive(k):
    with pytest.raises(InputError, match="odd k"):
        limiting_risk(two_classes(), k)
