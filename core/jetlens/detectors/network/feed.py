"""How a network is fed: all its inputs together, and the refusal of jets that cannot supply them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from jetlens.detectors.network.features import HOW_TO_FILL, Features, Filling, MissingFeature
from jetlens.detectors.network.inputs import Input, WholeInput, described, described_filling, input_array
from jetlens.detectors.network.layout import Layout, discover
from jetlens.detectors.network.masses import WHY_NO_MASSES, hangs_on_masses
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.fields import SLOT

_PROBED_JETS = 16


@dataclass(frozen=True)
class Prepared:
    """The arguments for some jets, which of their slots hold particles, and where those lie in each."""

    arrays: dict[str, np.ndarray]
    mask: np.ndarray
    layouts: dict[str, Layout]


@dataclass(frozen=True)
class Feed:
    """These are the arguments of `Network` that have the same names."""

    inputs: Mapping[str, Input]
    particles: int | None
    channels_first: bool
    order: str | None
    fill: Mapping[str, Filling]

    def describe(self) -> dict[str, Any]:
        inputs = {name: described(entry) for name, entry in self.inputs.items()}
        record: dict[str, Any] = {"inputs": inputs, "particles": self.particles}
        record["channels_first"] = self.channels_first
        if self.order:
            record["order"] = self.order
        if self.fill:
            record["filled"] = {name: described_filling(given) for name, given in self.fill.items()}
        return record

    def prepare(self, jets: Jets) -> Prepared:
        """Every route to a network leads through here."""
        features = self._features(jets)
        try:
            arrays = self._arrays(features)
        except MissingFeature as first:
            raise self._all_missing(features, first) from None
        unread = [name for name in self.fill if name not in (*features.filled, "mass")]
        if unread:
            raise JetlensError(f"fill names {', '.join(unread)}, which the network does not read.")
        layouts = {name: self._layout(name, features, values) for name, values in arrays.items()}
        self._require_masses(jets, layouts)
        self._refuse_mixing(features, arrays)
        return Prepared(arrays, features.mask, layouts)

    def _features(self, jets: Jets) -> Features:
        if self.order or SLOT not in jets.fields:
            return Features(jets, self.particles, self.order or "pt", self.fill)
        features = Features(jets, self.particles, SLOT, self.fill)
        if features.mask.sum() < len(jets.particles):
            raise JetlensError(
                f"These jets have their particles in {np.max(jets.fields[SLOT]) + 1:.0f} fixed slots, and "
                f'the network reads {self.particles}. Say which it was trained on: order="slot" for the '
                'first slots, or order="pt" for the hardest particles (--order).'
            )
        return features

    def _arrays(self, features: Features) -> dict[str, np.ndarray]:
        return {
            name: input_array(name, entry, features, self.channels_first)
            for name, entry in self.inputs.items()
        }

    def _readers(self) -> Iterator[tuple[str, Callable[[Features], Any]]]:
        for argument, entry in self.inputs.items():
            if isinstance(entry, WholeInput):
                yield from entry.readers().items()
                continue
            for each in entry if isinstance(entry, list | tuple) else [entry]:
                if isinstance(each, str):
                    yield each, itemgetter(each)
                elif callable(each):
                    yield f"a function in {argument}", each

    def _all_missing(self, features: Features, first: MissingFeature) -> JetlensError:
        """One message for everything that the jets lack, so that nobody has to find it out name by name."""
        missing: dict[str, None] = {}
        for name, read in self._readers():
            try:
                with np.errstate(all="ignore"):
                    read(features)
            except MissingFeature as error:
                missing[name if name == error.lacking else f"{name} (needs {error.lacking})"] = None
        if len(missing) < 2:
            return JetlensError(str(first))
        fields = ", ".join(features.jets.fields) or "none"
        return JetlensError(
            f"The network reads {len(missing)} variables that these jets lack: {', '.join(missing)}. Their "
            f"particle fields are: {fields}. Build the atlas from files that hold the others, without "
            f"--compact if a mass is among them, or {HOW_TO_FILL}."
        )

    def _layout(self, name: str, features: Features, values: np.ndarray) -> Layout:
        entry = self.inputs[name]
        if isinstance(entry, WholeInput):
            return Layout(entry.particle_axes)
        if isinstance(entry, str):
            return Layout(() if values.ndim == 1 else (1,))
        if not callable(entry):
            return Layout(() if values.ndim == 2 else (2 if self.channels_first else 1,))
        short = features.jets[:_PROBED_JETS].truncated(2).with_truncation(None)

        def at_width(width: int) -> np.ndarray:
            return input_array(name, entry, Features(short, width, fill=self.fill), self.channels_first)

        return discover(at_width, values.shape, features.particles)

    def _has_functions(self) -> bool:
        entries = [each if isinstance(each, list | tuple) else [each] for each in self.inputs.values()]
        given = [*self.fill.values(), *(each for entry in entries for each in entry)]
        return any(map(callable, given))

    def _refuse_mixing(self, features: Features, arrays: Mapping[str, np.ndarray]) -> None:
        """A function must give a jet the same values whichever jets are beside it, unless it is random."""
        if len(features) < 2 or not self._has_functions():
            return
        for name, together in arrays.items():
            if all(self._is_same_alone(name, features, row, together) for row in (0, len(features) - 1)):
                continue
            if np.array_equal(together, self._again(name, features, np.arange(len(features)))):
                raise JetlensError(
                    f"In the input {name!r}, a jet's values depend on the other jets that are scored with "
                    "it. Look for a function that takes a mean, spread or maximum over all the jets, and "
                    "use the fixed numbers from the network's training."
                )

    def _is_same_alone(self, name: str, features: Features, row: int, together: np.ndarray) -> bool:
        try:
            # Two copies of the jet, as a function may squeeze away an axis of one.
            alone = self._again(name, features, np.full(2, row))[0].astype(np.float64)
        except JetlensError:  # Such as from dividing by a spread of 0.
            return False
        if alone.shape != together.shape[1:]:  # It may cut off the padding that no jet needs.
            return True
        rounding = 2e-6 * np.abs(alone).max(initial=0)
        return np.allclose(alone, together[row], rtol=1e-4, atol=rounding)

    def _again(self, name: str, features: Features, rows: np.ndarray) -> np.ndarray:
        some = self._features(features.jets[rows].with_truncation(None))
        return input_array(name, self.inputs[name], some, self.channels_first)

    def _require_masses(self, jets: Jets, layouts: Mapping[str, Layout]) -> None:
        """A function can get at the masses without naming them, through the energy or the jets themselves."""
        if "mass" in self.fill or not self._has_functions():
            return

        def quantities(probed: Jets) -> list[np.ndarray]:
            arrays = self._arrays(self._features(probed.with_truncation(None)))
            return [layouts[name].features_last(values) for name, values in arrays.items()]

        if hangs_on_masses(jets, quantities):
            raise JetlensError(
                f"An input of the network is made of the particles' masses, and {WHY_NO_MASSES}, or pass "
                "fill={'mass': 0} if it was trained on massless ones."
            )
