"""What the ledger promises of every claim."""

import pytest

from montereport.io.system import SOURCES
from montestudy import catalog

pytestmark = [pytest.mark.book, pytest.mark.parametrize("name", catalog.TITLES)]


def test_each_allowance_is_also_given_to_a_control_which_it_rejects(name, load):
    checks = load(name).claims.query("allowance > 0")
    rejected = set(checks.query("control and verdict == 'contradicted'").allowance.round(12))
    claims = checks.query("not control").groupby("claim").allowance
    assert [claim for claim, given in claims if rejected.isdisjoint(given.round(12))] == []


def test_each_check_says_what_its_number_is_and_links_to_its_chapter(name, load):
    checks, text = load(name).claims, (SOURCES / f"{name}.qmd").read_text(encoding="utf-8")
    assert checks.what.str.contains(" ").all()
    assert not checks.what.str.contains(r"\w_\w|\w=\w").any()  # which would be code
    assert [label for label in set(checks.figure) if f"#| label: {label}\n" not in text] == []
