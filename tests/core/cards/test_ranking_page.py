"""The manual's ranking is the one that its recipe gives."""

from pathlib import Path

import pytest

from jetlens.cards.probes import shipped_sets


@pytest.mark.slow
@pytest.mark.parametrize("name", ["probes", "probes-500"])
def test_the_page_shows_the_ranking_of_the_shipped_scores(name):
    import published

    page = (Path(__file__).parents[3] / "docs" / "ranking.md").read_text(encoding="utf-8")
    assert published.ranking(published.cards(shipped_sets()[name])) in page
