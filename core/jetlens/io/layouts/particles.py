"""From a file's arrays of particles to Jets: padding and masks are removed, and PUPPI weights applied."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.io.containers.base import listing
from jetlens.io.identity import numbers
from jetlens.io.layouts import cms
from jetlens.io.layouts.base import CARTESIAN, POLAR
from jetlens.jets.container import Jets
from jetlens.jets.conventions import TYPE_FLAGS, from_cms, from_flags
from jetlens.jets.fields import APPLIED_WEIGHT, FIELDS, TYPES, UNKNOWN, from_pdg_ids

_SCALED_BY_PUPPI = ("pt", "mass", *CARTESIAN)


def to_jets(values: Mapping[str, Any], columns: pd.DataFrame) -> Jets:
    """Jets from arrays of the shape (jets, particles), jagged or padded, with the keys of `flat_to_jets`."""
    flat, counts = flattened(values)
    _zero_other_padding(flat, counts)
    return flat_to_jets(flat, counts, columns)


def as_lists(array: Any) -> ak.Array:
    """Lists of any length, of which a missing one is empty. `ak.fill_none` would make a union of types."""
    array = ak.from_regular(array)
    if not isinstance(array.type.content, ak.types.OptionType):
        return array
    return ak.unflatten(ak.flatten(array), ak.to_numpy(ak.fill_none(ak.num(array), 0)))


def by_jet(values: Mapping[str, Any]) -> tuple[dict[str, Any], np.ndarray]:
    """Arrays of the shape (events, jets, particles) as (jets, particles), and the jets in each event."""
    events = {key: as_lists(array) for key, array in values.items()}
    counts = ak.to_numpy(ak.num(next(iter(events.values()))))
    return {key: ak.flatten(array) for key, array in events.items()}, counts


def flattened(values: Mapping[str, Any]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each array as one run of numbers, and how many of them belong to each jet."""
    flat, counts = {}, None
    for key, array in values.items():
        if isinstance(array, np.ndarray):
            run, own_counts = array.ravel(), np.full(len(array), array.shape[1])
        else:
            array = as_lists(array)
            run, own_counts = ak.to_numpy(ak.flatten(array)), ak.to_numpy(ak.num(array))
        if counts is not None and not np.array_equal(counts, own_counts):
            raise JetlensError(
                f"the lists of {next(iter(values))} and {key} differ in length. Check the column mapping."
            )
        counts, flat[key] = own_counts, np.ma.getdata(run)
        if key in POLAR + CARTESIAN or run.dtype.kind not in "biuf":
            flat[key] = numbers(flat[key], key)
        if np.ma.is_masked(run):
            # A masked particle is padding, but one that lacks only its direction is not usable.
            flat[key] = np.where(
                np.ma.getmaskarray(run), 0 if key in ("pt", "px", "py") else np.nan, flat[key]
            )
    assert counts is not None
    return flat, counts


def flat_to_jets(flat: Mapping[str, np.ndarray], counts: np.ndarray, columns: pd.DataFrame) -> Jets:
    """Jets from arrays with a value for each particle, and the number of particles in each jet.

    The keys are the coordinates of either system, and optionally `valid` or `padding`, `puppi_weight`,
    `pdgid`, JetClass's type flags and `cms.KEYS`. Any other key is a particle field.
    """
    present = _present(flat)
    flat = {key: values for key, values in flat.items() if key not in ("valid", "padding")}
    if "puppi_weight" in flat:
        present &= flat["puppi_weight"] != 0
    if not present.all():
        counts = np.diff(np.concatenate([[0], np.cumsum(present)])[np.concatenate([[0], np.cumsum(counts)])])
        flat = {key: values[present] for key, values in flat.items()}
    if (weight := flat.pop("puppi_weight", None)) is not None:
        weight = np.where(weight > 0, weight, np.nan)
        flat |= {key: flat[key] * weight for key in _SCALED_BY_PUPPI if key in flat}
        flat[APPLIED_WEIGHT] = weight
    fields = _fields({key: values for key, values in flat.items() if key not in POLAR + CARTESIAN})

    if "px" in flat and "energy" in flat:
        return Jets.from_momenta(np.column_stack([flat[key] for key in CARTESIAN]), counts, columns, fields)
    if "px" in flat:
        pt = np.hypot(flat["px"], flat["py"])
        polar = [pt, np.arcsinh(flat["pz"] / pt), np.arctan2(flat["py"], flat["px"])]
    else:
        polar = [flat["pt"], flat["eta"], flat["phi"]]
    if "mass" in flat:
        polar.append(np.where(np.isfinite(flat["mass"]), np.maximum(flat["mass"], 0), np.nan))
    elif "energy" in flat:
        polar.append(np.sqrt(np.maximum(flat["energy"] ** 2 - (polar[0] * np.cosh(polar[1])) ** 2, 0)))
    return Jets.from_flat(np.column_stack(polar), counts, columns, fields)


def filled_slots(values: Mapping[str, Any]) -> np.ndarray:
    """Which slots of padded arrays hold a particle, in the shape (jets, slots)."""
    flat, counts = flattened(values)
    _zero_other_padding(flat, counts)
    return _present(flat).reshape(len(counts), counts.max(initial=0))


def _present(flat: Mapping[str, np.ndarray]) -> np.ndarray:
    present = (flat["px"] != 0) | (flat["py"] != 0) if "px" in flat else flat["pt"] != 0
    if "valid" in flat:
        present &= flat["valid"] > 0
    if "padding" in flat:
        present &= ~(flat["padding"] > 0)
    return present


def _fields(given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The standard fields, in their usual order, and then the others."""
    if "type" in given and not are_type_codes(given["type"]):
        raise JetlensError(
            f"the particles' type holds other codes than {listing(map(str, TYPES))}. "
            "Map PDG ids as pdgid=NAME, and other codes under a name of your own."
        )
    flags = {key: given.pop(key) for key in TYPE_FLAGS if key in given}
    derived = from_cms({leaf: given.pop(key) for leaf, key in cms.KEYS.items() if key in given})
    if "pdgid" in given:
        derived |= from_pdg_ids(given.pop("pdgid"), given.get("charge", derived.get("charge")))
    if flags:  # a file may flag only some types, such as the leptons, and leave the rest to the ids
        flagged = from_flags(flags)
        derived["type"] = np.where(flagged != UNKNOWN, flagged, derived.get("type", flagged))
    given = derived | given
    return {name: given[name] for name in (*FIELDS, *given) if name in given}


def are_type_codes(values: np.ndarray) -> bool:
    return bool((np.isin(values, list(TYPES)) | np.isnan(values)).all())


def are_pdg_ids(values: np.ndarray) -> bool:
    """Whether these are mostly ids of leptons, photons and hadrons, and not a file's own small codes."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return bool(len(sizes) and (sizes == np.round(sizes)).all() and np.median(sizes) >= 11)


def _zero_other_padding(flat: dict[str, np.ndarray], counts: np.ndarray) -> None:
    """Slots at the end of a jet that are NaN throughout, or the same negative number such as -999."""
    keys = CARTESIAN[:3] if "px" in flat else POLAR[:3]
    a, b, c = (flat[key] for key in keys)
    filler = (np.isnan(a) & np.isnan(b) & np.isnan(c)) | ((a == b) & (a == c) & (a < 0))
    if "px" in flat:  # px = py = pz < 0 is a real direction
        filler &= np.isnan(a) | (flat.get("energy", 0) == a)
    if filler.any() and (counts == counts[0]).all():
        trailing = np.logical_and.accumulate(filler.reshape(len(counts), -1)[:, ::-1], axis=1)[
            :, ::-1
        ].ravel()
        for key in keys:
            flat[key] = np.where(trailing, 0.0, flat[key])
