"""A fixed catalogue of kinds of jet. A kind is a shape, such as three even prongs, and a size."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator
from safetensors.numpy import load_file, save_file

import jetlens_pretrained
from jetlens import stored_model
from jetlens.arrays import as_scores
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.kinds import pictures
from jetlens.kinds.binned import bin_observables
from jetlens.kinds.prongs import ProngRules, measure_prongs

STANDARD = "kinds-1"
_MODEL_KIND = "kinds"
# An image reaches this many times its kind's size from the centre, and far enough to show a halo.
_IMAGE_SIZES, _HALO_REACH = 3.0, 0.4

# From the first number up to the second, which is not included. None is no upper limit.
Range = tuple[float, float | None]


class _Fixed(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Sizes(_Fixed):
    smallest: float = Field(gt=0)
    ratio: float = Field(gt=1)
    count: int = Field(ge=1, le=100)


class Shape(_Fixed):
    """The jets within these ranges. The first and last of its `columns` take all that lies beyond them."""

    name: str
    prongs: Range
    softest: Range = (0, None)
    halo: Range = (0, None)
    columns: tuple[int, int]

    def holds(self, measured: pd.DataFrame) -> np.ndarray:
        inside = np.ones(len(measured), bool)
        for name in ("prongs", "softest", "halo"):
            (low, high), values = getattr(self, name), measured[name].to_numpy()
            inside &= (values >= low) & (values < (np.inf if high is None else high))
        return inside


class Catalogue(_Fixed):
    """All that decides a jet's kind."""

    version: int
    rules: ProngRules
    sizes: Sizes
    shapes: tuple[Shape, ...] = Field(min_length=1, max_length=100)

    @model_validator(mode="after")
    def _columns_exist(self) -> Self:
        if not all(0 <= each.columns[0] <= each.columns[1] < self.sizes.count for each in self.shapes):
            raise ValueError("a shape has columns that the catalogue lacks")
        return self


class Kinds:
    """Sorts jets into kinds that a physicist can name. Get the standard catalogue from `Kinds.load()`.

    The kinds lie on a grid whose rows are `shapes` and whose columns are `sizes`. A size is the groomed mass
    over the pT, so the same catalogue serves at any pT. The grid's corners that hardly any jet can reach have
    no kind of their own. Kinds are numbered from 0, row by row.

    >>> kinds = Kinds.load()
    >>> jet = Jets.from_padded([[[400, 0, 0], [400, 0.25, 0], [400, 0.12, 0.2]]])
    >>> kinds.label(kinds.assign(jet)[0], pt=1200)
    'three even prongs, about 170 GeV at a pT of 1200 GeV'
    """

    def __init__(self, catalogue: Catalogue, pictures: dict[str, np.ndarray]):
        self._catalogue, self._pictures = catalogue, pictures
        self.version = catalogue.version
        self.name = f"kinds-{catalogue.version}"
        self.shapes = tuple(shape.name for shape in catalogue.shapes)
        self.sizes = catalogue.sizes.smallest * catalogue.sizes.ratio ** np.arange(catalogue.sizes.count)
        self._first, self._last = np.array([shape.columns for shape in catalogue.shapes]).T
        self._rows = np.repeat(np.arange(len(self.shapes)), self._last - self._first + 1)
        self._starts = np.searchsorted(self._rows, np.arange(len(self.shapes)))
        self._columns = np.arange(len(self._rows)) + (self._first - self._starts)[self._rows]
        has_halo = np.array([shape.halo[0] > 0 for shape in catalogue.shapes])[self._rows]
        self._reaches = np.maximum(_IMAGE_SIZES * self.sizes[self._columns], _HALO_REACH * has_halo)

    @classmethod
    def load(cls, name_or_folder: str | Path = STANDARD) -> Self:
        """Read a catalogue.

        name_or_folder  The name of a shipped one, or a folder. Default: the standard catalogue.

        Returns the `Kinds`.

        >>> Kinds.load()
        <Kinds kinds-1: 75 kinds of 11 shapes>
        """
        folder = stored_model.locate(name_or_folder, jetlens_pretrained.KINDS)
        with stored_model.opening(folder, _MODEL_KIND) as card:
            return cls(Catalogue.model_validate(card["catalogue"]), load_file(folder / stored_model.WEIGHTS))

    @classmethod
    def _illustrated(cls, catalogue: Catalogue, jets: Jets) -> Self:
        """The catalogue with mean images and examples from these jets, which decide nothing else."""
        bare = cls(catalogue, {})
        measured = bare.measure(jets)
        return cls(catalogue, pictures.draw(jets, measured, bare._sort(measured), bare._reaches))

    def _save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self._pictures, folder / stored_model.WEIGHTS)
        # By way of text, which writes an infinite limit as the null that JSON allows.
        stored_model.write_card(
            folder, _MODEL_KIND, {"catalogue": json.loads(self._catalogue.model_dump_json())}
        )

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Kinds {self.name}: {len(self)} kinds of {len(self.shapes)} shapes>"

    def assign(self, jets: Jets) -> np.ndarray:
        """Sort jets into kinds.

        jets  Any `Jets`. Only the pT, eta and phi of the constituents are used.

        Returns each jet's kind, as an integer.

        >>> Kinds.load().assign(Jets.from_padded([[[1000, 0, 0]]])).tolist()
        [0]
        """
        return self._sort(self.measure(jets))

    def measure(self, jets: Jets) -> pd.DataFrame:
        """Measure what decides each jet's kind.

        jets  Any `Jets`.

        Returns a row for each jet, with its number of `prongs`, its `size`, the pT share of its `softest`
        prong, and the share that lies in a `halo` away from all the prongs.

        >>> jet = Jets.from_padded([[[750, 0, 0], [250, 0.3, 0]]])
        >>> Kinds.load().measure(jet).loc[0, ["prongs", "softest"]].round(2).tolist()
        [2.0, 0.25]
        """
        if not isinstance(jets, Jets):
            raise JetlensError(
                f"Kinds are found from Jets, not from {type(jets).__name__}. Use jetlens.read, "
                "Jets.from_padded or atlas.jets."
            )
        return measure_prongs(jets, self._catalogue.rules)

    def _sort(self, measured: pd.DataFrame) -> np.ndarray:
        unusable = measured["size"].isna().sum()
        if unusable:
            raise JetlensError(
                f"{unusable} jets have no constituents, a negative pT or a non-finite value. "
                "Pass jets[(jets.counts > 0) & jets.finite]."
            )
        fits = np.array([shape.holds(measured) for shape in self._catalogue.shapes])
        if (fits.sum(axis=0) != 1).any():
            raise JetlensError(f"The shapes of {self.name} overlap or leave a gap.")
        rows = fits.argmax(axis=0)
        edges = np.sqrt(self.sizes[1:] * self.sizes[:-1])
        columns = np.searchsorted(edges, measured["size"]).clip(self._first[rows], self._last[rows])
        return (self._starts[rows] + columns - self._first[rows]).astype(np.int16)

    def label(self, kind: int, pt: float | None = None) -> str:
        """Put a kind into words.

        kind  Its number.
        pt    The jets' typical pT in GeV. With it the size is given as a mass.

        Returns its shape and size.

        >>> Kinds.load().label(0, pt=1200)
        'one prong, about 15 GeV or less at a pT of 1200 GeV'
        """
        kind = self._checked(kind)
        row, column = self._rows[kind], self._columns[kind]
        beyond = " or less" if column == self._first[row] else " or more" if column == self._last[row] else ""
        if pt is None:
            return f"{self.shapes[row]}, m/pT about {self.sizes[column]:.2g}{beyond}"
        return f"{self.shapes[row]}, about {self._masses(pt)[column]:g} GeV{beyond} at a pT of {pt:.0f} GeV"

    def table(self, pt: float | None = None) -> pd.DataFrame:
        """List the kinds.

        pt  The jets' typical pT in GeV. With it there is a column `mass` too.

        Returns a row for each kind, with its `row` and `column` on the grid, `shape`, `mass_over_pt` and
        `label`. For `image_reach`, see `image`.

        >>> Kinds.load().table(pt=1200).loc[0, ["shape", "label"]].tolist()
        ['one prong', 'one prong, about 15 GeV or less at a pT of 1200 GeV']
        """
        table = {
            "row": self._rows,
            "column": self._columns,
            "shape": np.array(self.shapes)[self._rows],
            "mass_over_pt": self.sizes[self._columns],
            **({} if pt is None else {"mass": self._masses(pt)[self._columns]}),
            "image_reach": self._reaches,
            "label": [self.label(kind, pt) for kind in range(len(self))],
        }
        return pd.DataFrame(table).rename_axis("kind")

    def grid(self, values: Any, pt: float | None = None) -> pd.DataFrame:
        """Lay out a value for each kind as shapes by sizes.

        values  A Series indexed by kind, such as `breadth(...).table["efficiency"]`, or one for every kind.
        pt      The jets' typical pT in GeV. With it the columns are masses, and without it m/pT.

        Returns the grid, with NaN where there is no kind or no value.

        >>> Kinds.load().grid(pd.Series({1: 0.5}), pt=1200).loc["one prong"].dropna().to_dict()
        {21.0: 0.5}
        """
        cells = np.full((len(self.shapes), len(self.sizes)), np.nan)
        kinds = [
            self._checked(kind)
            for kind in (values.index if isinstance(values, pd.Series) else range(len(self)))
        ]
        cells[self._rows[kinds], self._columns[kinds]] = as_scores(values, "values", len(kinds))
        if pt is None:
            columns = pd.Index(_two_digits(self.sizes), name="mass_over_pt")
        else:
            columns = pd.Index(self._masses(pt), name="mass")
        return pd.DataFrame(cells, pd.Index(self.shapes, name="shape"), columns)

    def image(self, kind: int) -> np.ndarray:
        """The mean jet of a kind, centred and turned as for the maps.

        kind  Its number.

        Returns the mean share of the pT in each pixel of a square image, whose first row is its bottom. The
        kind's `image_reach` in `table()` is the angle from the image's centre to its sides.

        >>> Kinds.load().image(0).shape
        (32, 32)
        """
        return self._pictures["images"][self._checked(kind)].astype(float)

    def shape_image(self, row: int) -> np.ndarray:
        """The mean jet of a shape, over all its sizes.

        row  The shape's place in `shapes`.

        Returns an image as `image` does.

        >>> Kinds.load().shape_image(2).shape
        (32, 32)
        """
        if not isinstance(row, int | np.integer) or not 0 <= row < len(self.shapes):
            raise JetlensError(f"The rows of {self.name} are 0 to {len(self.shapes) - 1}, not {row!r}.")
        return self._pictures["images"][self._rows == row].astype(float).mean(axis=0)

    def examples(self, kind: int) -> Jets:
        """A few simulated jets that are typical of a kind.

        kind  Its number.

        Returns them as `Jets`.

        >>> len(Kinds.load().examples(20))
        6
        """
        kind, each = self._checked(kind), self._pictures["counts"].shape[1]
        return self._examples[kind * each : (kind + 1) * each]

    @staticmethod
    def binned(observables: Any, bins: Any = 8) -> pd.Series:
        """Kinds of your own for jets with no constituents: the cells of a grid in a table's columns.

        observables  A DataFrame, a dictionary of columns, or an array with a row for each jet.
        bins         A number, a list of edges, or a dictionary of either by column. A number makes bins of
                     equal width between the 1st and 99th percentiles. The outermost take what lies beyond.

        Returns each jet's cell as a label. A jet with a missing value, or outside the edges that you give,
        has none. A breadth over such kinds cannot be compared with the standard one.

        >>> table = {"mass": [80, 90, 170], "tau21": [0.2, 0.7, 0.3]}
        >>> Kinds.binned(table, {"mass": [50, 100, 200], "tau21": [0, 0.5, 1]}).tolist()[:2]
        ['mass 50 to 100, tau21 0 to 0.5', 'mass 50 to 100, tau21 0.5 to 1']
        """
        return bin_observables(observables, bins)

    @cached_property
    def _examples(self) -> Jets:
        return Jets.from_flat(self._pictures["particles"], self._pictures["counts"].ravel())

    def _masses(self, pt: float) -> np.ndarray:
        if not 0 < pt < np.inf:
            raise JetlensError(f"The pT must be a positive number of GeV, not {pt}.")
        return _two_digits(self.sizes * pt)

    def _checked(self, kind: Any) -> int:
        if kind not in range(len(self)):
            raise JetlensError(
                f"The kinds of {self.name} are the integers 0 to {len(self) - 1}, not {kind!r}."
            )
        return int(kind)


def _two_digits(values: np.ndarray) -> np.ndarray:
    return np.array([float(f"{value:.2g}") for value in values])
