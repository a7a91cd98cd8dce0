"""The layout of OmniLearned: particles relative to the jet's axis, with the logarithms of pT and energy."""

from dataclasses import replace

import numpy as np
import pandas as pd

from jetlens.io.containers.base import Container
from jetlens.io.identity import numbers
from jetlens.io.layouts.base import Layout
from jetlens.io.layouts.benchmarks import Arrays, padded
from jetlens.io.source import Source

_TRACK = ("d0", "d0_error", "dz", "dz_error")
_FULL_WIDTH = 9  # four kinematic values, the type, and four of the track
_LABELS_SEEN = 100_000
_ALMOST_ONE = 1 - 2.0**-24  # the largest tanh that single precision tells from 1


def omnilearned(file: Container, source: Source) -> Layout | None:
    shape = file.shapes.get("data", ())
    if len(shape) != 2 or (shape[1] or 0) < 4 or not _holds_logarithms(np.asarray(file.glance("data"))):
        return None
    label = ["pid"] if file.shapes.get("pid") == () and file.shares_entries("pid", "data") else []
    classes = numbers(file.read(label, 0, _LABELS_SEEN)["pid"], "pid") if label else np.zeros(1)
    # The sets for pre-training number their classes one after another, so that QCD may be 2 or 201.
    zero_is_background = bool(np.isin(classes, (0, 1)).any())
    has_tracks = shape[1] == _FULL_WIDTH and bool((np.abs(file.glance("data")[..., [5, 7]]) <= 1).all())

    def convert(arrays: Arrays) -> tuple[Arrays, dict]:
        values = _momenta(arrays["data"])
        if source.fields:
            values |= _fields(arrays["data"], has_tracks)
        return values, _labels(arrays["pid"], zero_is_background) if label else {}

    layout = padded("OmniLearned", file, replace(source, cluster=False), ["data", *label], convert)
    layout.notes.append(
        "Worked out each jet's eta from its particles' energies, and took them as massless. Its phi is 0."
    )
    if source.role is None and label and zero_is_background:
        layout.notes.append("Without a role, jets with pid = 0 are background, and the others signal.")
    elif source.role is None and label:
        layout.warnings.append(
            "No jet has pid 0 or 1, so the file does not say which classes are background, and the jets are "
            "unlabelled. Each class is a sample. Give the file a role if all are signal or all background."
        )
    return layout


def _holds_logarithms(data: np.ndarray) -> bool:
    """Whether the first particles lie about an axis at 0, with log E a little above log pT."""
    if data.dtype.kind != "f":
        return False
    particles = data[(data[..., 2] != 0) & np.isfinite(data).all(axis=-1)]
    if not len(particles):
        return not data.size
    eta, phi, log_pt, log_energy = particles[:, :4].T
    is_energy = (log_energy > log_pt - 0.01) & (log_energy < log_pt + 10) & (log_pt < 20)
    return bool(is_energy.mean() > 0.95 and np.median(np.hypot(eta, phi)) < 1.5 and (eta < 0).any())


def _momenta(data: np.ndarray) -> Arrays:
    """E / pT is the cosh of a particle's eta. The hardest gives the jet's but for a sign; the rest, that."""
    eta, phi, log_pt, log_energy = np.moveaxis(data[..., :4], -1, 0)
    present = (data[..., :4] != 0).any(axis=-1) & ((log_pt != 0) | (log_energy != 0))
    pt = np.where(present, np.exp(log_pt), 0.0)
    distance = np.arccosh(np.maximum(np.exp(log_energy - log_pt), 1))
    hardest = np.arange(len(pt)), np.argmax(pt, axis=1)
    forward, backward = (sign * distance[hardest] - eta[hardest] for sign in (1, -1))
    misses = [
        (pt * np.abs(np.abs(eta + axis[:, None]) - distance)).sum(axis=1) for axis in (forward, backward)
    ]
    axis = np.where(misses[0] <= misses[1], forward, backward)
    return {"pt": pt, "eta": eta + axis[:, None], "phi": phi}


def _fields(data: np.ndarray, has_tracks: bool) -> Arrays:
    """Each data set numbers the types that it happens to hold, so the codes are not translated."""
    if not has_tracks:
        return {"type_code" if i == 4 else f"feature_{i}": data[..., i] for i in range(4, data.shape[-1])}
    fields = dict(zip(_TRACK, np.moveaxis(data[..., 5:], -1, 0), strict=True))
    for name in ("d0", "dz"):
        fields[name] = np.arctanh(np.clip(fields[name], -_ALMOST_ONE, _ALMOST_ONE))
    return fields | {"type_code": data[..., 4]}


def _labels(label: np.ndarray, zero_is_background: bool) -> dict:
    names = {each: f"class_{each:g}" for each in np.unique(label)}
    known = {"jet_label": label, "sample": pd.Series(label).map(names).to_numpy()}
    if zero_is_background:
        known["is_signal"] = pd.arrays.BooleanArray(label > 0, ~(label >= 0))
    return known
