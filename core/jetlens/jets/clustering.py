"""From whole events to anti-kT jets, with FastJet."""

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.kinematics import kinematics


def cluster(events: Jets, radius: float = 0.8, max_jets: int | None = None, min_pt: float = 20.0) -> Jets:
    """The anti-kT jets above `min_pt` [GeV] of each event, hardest first and at most `max_jets` of them.

    Each entry of `events` holds a whole event's particles. Its columns are repeated for its jets, and the
    column `jet` numbers them from 0 within the event. Each particle keeps its fields.
    """
    import fastjet

    if not 0 < radius <= 10:
        raise JetlensError(f"The jet radius must be above 0 and at most 10, got {radius}.")
    if not events.finite.all():
        raise JetlensError("Events with non-finite values cannot be clustered. Pass events[events.finite].")
    if len(events.particles) == 0:
        return events[:0].assign(jet=np.empty(0, np.int64))

    fastjet._swig.ClusterSequence.set_fastjet_banner_stream(None)  # it would land in the user's stdout
    definition = fastjet.JetDefinition(fastjet.antikt_algorithm, radius)
    members = fastjet.ClusterSequence(momenta(events), definition).constituent_index(min_pt)
    per_event, sizes = ak.to_numpy(ak.num(members, axis=1)), ak.to_numpy(ak.flatten(ak.num(members, axis=2)))
    event = np.repeat(np.arange(len(events)), per_event)
    rows = ak.to_numpy(ak.ravel(members)) + np.repeat(events.offsets[event], sizes)
    fields = {name: values[rows] for name, values in events.fields.items()}
    jets = Jets.from_flat(events.particles[rows], sizes, events.columns.iloc[event], fields).with_radius(
        radius
    )

    order = np.lexsort((-kinematics(jets)["pt"].to_numpy(), event))
    rank = np.arange(len(event)) - np.repeat(np.cumsum(per_event) - per_event, per_event)
    kept = slice(None) if max_jets is None else rank < max_jets
    return jets[order[kept]].assign(jet=rank[kept])


def momenta(jets: Jets) -> ak.Array:
    """The constituents as lists of (px, py, pz, E) records, which is what FastJet takes."""
    pt, eta, phi, mass = jets.particles.T
    fields = {
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(eta),
        "E": np.hypot(pt * np.cosh(eta), mass),
    }
    return ak.unflatten(ak.zip(fields, with_name="Momentum4D"), jets.counts)
