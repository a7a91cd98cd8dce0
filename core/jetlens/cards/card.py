"""A finished card: reading its numbers, drawing it, and saving, opening and ranking it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import ValidationError

from jetlens.cards import first_format, ranking, saving, wording
from jetlens.cards.results import FORMAT_VERSION, CardBreadth, Results
from jetlens.errors import JetlensError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Card:
    """How wide a net a detector casts. Make one with `jetlens.card`, or read a saved one with `Card.open`.

    results  Every number on the card, as a dictionary with the keys of its JSON.

    >>> import jetlens as jl
    >>> card = jl.card("autoencoder", quick=True)
    >>> card.results["group"], card.results["background_efficiency"], card.results["flat_in"]
    ('hadronic', 0.01, ['mass', 'softdrop_mass'])
    """

    def __init__(self, numbers: Results, stored: dict[str, Any] | None = None, inputs: Sequence[Path] = ()):
        self._numbers, self._inputs = numbers, tuple(inputs)
        self.results = numbers.model_dump() if stored is None else stored

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Card:
        """Read a saved card, of this version of jetlens or an earlier one. Nothing is measured again.

        path  Its JSON, or the page that lies beside that.

        Returns the `Card`, which can be read, ranked and drawn again.

        >>> import tempfile, jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     made = jl.card("autoencoder", quick=True, output=f"{folder}/mine.svg")
        ...     Card.open(f"{folder}/mine.json").breadth().value == made.breadth().value
        True
        """
        file = Path(path).expanduser()
        file = saving.paths_for(file)[1] if file.suffix.lower() in saving.PAGES else file
        content = saving.read(file)
        if content.get("version") not in (1, FORMAT_VERSION):
            raise JetlensError(f"{file} is a card of a newer format. Update jetlens to open it.")
        try:
            if content["version"] == 1:
                return cls(first_format.upgraded(content), content, [file.absolute()])
            return cls(Results.model_validate(content), inputs=[file.absolute()])
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc'])) or 'the card'}: {first['msg']}"
        except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
            cause = f"{type(error).__name__} {error}"
        raise JetlensError(f"{file} is not a whole card ({cause}). Make the card again.")

    @staticmethod
    def rank(
        cards: Iterable[Card | str | os.PathLike[str]],
        group: str | None = None,
        background_efficiency: float | None = None,
    ) -> pd.DataFrame:
        """Rank the detectors of several cards by their flat breadth.

        cards                  Cards, or the paths of saved ones. They must be of the same probes, kinds and
                               samples, and flat in the same columns. Any others are refused.
        group                  The group to rank by. Default: that of the first card's headline.
        background_efficiency  The working point. Default: that of the first card's headline.

        Returns a row for each detector, the broadest first, with its `breadth`, `error`, 95% interval from
        `low` to `high`, `gain` and `kinds_gaining`. `ahead_of_next` says whether the lead over the next row
        is beyond the errors of both. With one training each, that speaks of two models, not of two methods.

        >>> import jetlens as jl
        >>> cards = [jl.card(name, quick=True) for name in ("autoencoder", "wide")]
        >>> Card.rank(cards)["detector"].tolist()
        ['wide', 'autoencoder']
        """
        opened = [each if isinstance(each, Card) else Card.open(each) for each in cards]
        return ranking.rank([each._numbers for each in opened], group, background_efficiency)

    def __repr__(self) -> str:
        numbers = self._numbers
        return f"<Card {numbers.name!r}: {wording.headline(numbers)} is {wording.figure(self.breadth())}>"

    def __str__(self) -> str:
        return "\n".join(wording.summary(self._numbers))

    def breadth(
        self,
        group: str | None = None,
        background_efficiency: float | None = None,
        *,
        detector: str | None = None,
        flat: bool = True,
    ) -> CardBreadth:
        """One breadth on the card. With no arguments it is the headline.

        group                  "hadronic", "leptonic", "dark" or one of your own.
        background_efficiency  0.1, 0.01, 0.001, or the one that the card was made with.
        detector               The name of one of the card's detectors. Default: the first. The references are
                               "random_score", "best_cut", "best_unsupervised", "mass_cut" and "reference",
                               which is wide.
        flat                   False for the raw score.

        Returns its `value`, standard `error` and 95% `interval`, the `gain` in significance, and the number
        of `kinds_gaining` more than 2. With several trainings the value is their mean, `trainings` has each
        one's, and `spread` their standard deviation. If too few jets support the cut, the value is NaN and
        `reason` names the tightest cut that would do.

        >>> import jetlens as jl
        >>> card = jl.card("autoencoder", quick=True)
        >>> chance = card.breadth("hadronic", 0.01, detector="random_score")
        >>> chance.value, chance.gain
        (0.01, 0.1)
        """
        numbers = self._numbers
        rate = numbers.background_efficiency if background_efficiency is None else background_efficiency
        point = ranking.point_of(numbers, detector, numbers.group if group is None else group, rate)
        return point.flat if flat else point.raw

    def figure(self, page: int = 1) -> Figure:
        """Draw one page.

        page  Its number. The first sums the card up, and the others have the detail.

        Returns a Matplotlib figure of the size of an A4 sheet.

        >>> import jetlens as jl
        >>> jl.card("autoencoder", quick=True).figure().get_size_inches().tolist()
        [8.27, 11.69]
        """
        from jetlens.cards.pages import sheets

        drawn = sheets(self._numbers, only_first=page == 1)
        if page not in range(1, len(drawn) + 1):
            raise JetlensError(f"This card has the pages 1 to {len(drawn)}, not {page!r}.")
        return drawn[page - 1].figure

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> tuple[Path, Path]:
        """Write the card, and its results as .json beside it.

        path       A .pdf, or an .html that shows the numbers on hover, has every page. An .svg or a .png has
                   the first.
        overwrite  Replace files that are there. A file that the card was made from is never replaced.

        Returns the paths of the card and of the JSON.

        >>> import tempfile, jetlens as jl
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     [each.name for each in jl.card("autoencoder", quick=True).save(f"{folder}/mine.svg")]
        ['mine.svg', 'mine.json']
        """
        from jetlens.cards.pages import write

        def draw(draft: Path) -> None:
            write(self._numbers, draft)

        return saving.write(path, self.results, draw, self._inputs, overwrite)
