"""A row for each event, from its two hardest jets."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.identity import complete, event_codes
from jetlens.io.read import plan, read_chunk
from jetlens.io.report import ReadReport
from jetlens.io.source import Source
from jetlens.io.vocabulary import event_key, is_score
from jetlens.jets.container import Jets
from jetlens.jets.kinematics import kinematics
from jetlens.jets.stacking import stack_tables
from jetlens.jets.subjettiness import subjettiness
from jetlens.search.features import DELTA_ETA, LHCO, MADE, OBSERVED, PARTICLES, SIDES, jet_features, of_side

LHCO_COLUMNS = ("px", "py", "pz", "m", "tau1", "tau2")


def dijet_features(first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
    """`mjj` and `LHCO` from two (n, 6) arrays of px, py, pz, mass, tau1, tau2. Jets are ordered by mass.

    A jet of one particle has tau21 = 0, as in the LHC Olympics studies.

    >>> dijet_features(np.array([[1000, 0, 0, 500, 4, 1]]), np.array([[-1000, 0, 0, 0, 0, 0]])).round(2)
           mjj  m_light  delta_m  tau21_light  tau21_heavy
    0  2118.03      0.0    500.0          0.0         0.25
    """
    jets = np.stack([first, second]).astype(np.float64)
    light, heavy = np.where((jets[0, :, 3] <= jets[1, :, 3])[:, None], jets, jets[::-1])
    energy = np.linalg.norm(jets[..., :4], axis=2).sum(axis=0)
    mjj = np.sqrt(np.maximum(energy**2 - (jets[..., :3].sum(axis=0) ** 2).sum(axis=1), 0))
    ratios = [jet[:, 5] / np.where(jet[:, 4] == 0, np.inf, jet[:, 4]) for jet in (light, heavy)]
    columns = [mjj, light[:, 3], heavy[:, 3] - light[:, 3], *ratios]
    return pd.DataFrame(dict(zip(("mjj", *LHCO), columns, strict=True)))


def from_file(source: Source, columns: str, features: Sequence[str]) -> pd.DataFrame:
    try:
        chunks = plan(source)
    except JetlensError as error:
        raise JetlensError(
            f"{source.path}: it has no column mjj, so name the resonant one with --mass (it has "
            f"{columns}). Nor is it a file of jets: {str(error).removeprefix(f'{source.path}: ')}"
        ) from None
    parts, report = [], ReadReport()
    for jets, chunk_report in map(read_chunk, chunks):
        parts.append(_summarised(jets, jets.columns, features))
        report += chunk_report
    for message in filter(None, (*report.warnings, report.summary())):
        warnings.warn(message, JetlensWarning, stacklevel=2)
    return _paired(stack_tables(parts), source.path)


def from_memory(jets: Jets, features: Sequence[str]) -> pd.DataFrame:
    """Jets that were not read from a file may lack the standard columns."""
    if "event" not in jets.columns:
        raise JetlensError("The jets have no event numbers. Add them with jets.assign(event=...).")
    columns = complete(jets.columns.reset_index(drop=True), Source("jets"))
    return _paired(_summarised(jets, columns, features), "The jets")


def _paired(jets: pd.DataFrame, name: str) -> pd.DataFrame:
    codes, doubt = _events(jets, name)
    table = jets.assign(_code=codes).sort_values(["_code", "pt"], ascending=[True, False])
    rank = table.groupby("_code").cumcount().to_numpy()
    second = np.flatnonzero(rank == 1)
    if not len(second):
        raise JetlensError(f"{name}: no event has two jets. Give whole events, or jets with event numbers.")
    lone = np.count_nonzero(rank == 0) - len(second)
    lone_note = f"{name}: left out {lone:,} events with one jet." if lone else ""
    for message in filter(None, (doubt, lone_note)):
        warnings.warn(message, JetlensWarning, stacklevel=2)
    values = table[list(LHCO_COLUMNS)].to_numpy()
    events = dijet_features(values[second - 1], values[second])
    events[DELTA_ETA] = np.abs(table["eta"].to_numpy()[second - 1] - table["eta"].to_numpy()[second])
    if MADE[0] in table:
        pairs = np.column_stack([second - 1, second])
        is_swapped = table["m"].to_numpy()[second - 1] <= table["m"].to_numpy()[second]
        pairs = np.where(is_swapped[:, None], pairs[:, ::-1], pairs)
        sides = {
            of_side(name, side): table[name].to_numpy()[rows]
            for name in (*OBSERVED, *MADE)
            for side, rows in zip(SIDES, pairs.T, strict=True)
        }
        events = pd.DataFrame(sides | dict(events.items()))
    if "mjj" in table:  # An experiment's own value has its energy corrections.
        events["mjj"] = table["mjj"].to_numpy()[second]
    for score in filter(is_score, table):
        events[score] = np.fmax(table[score].to_numpy()[second - 1], table[score].to_numpy()[second])
    kept = table[["sample", "weight", "event"]].iloc[second].reset_index(drop=True)
    # Where jets are labelled one by one, an event is signal if either of its jets is.
    kept["is_signal"] = table["is_signal"].array[second - 1] | table["is_signal"].array[second]
    events = pd.concat([events, kept], axis=1)
    return events.sort_values(["event", "sample"], ignore_index=True).drop(columns="sample")


def _events(jets: pd.DataFrame, path: str) -> tuple[np.ndarray, str]:
    """Each jet's event as a code, and a warning if the whole key does not tell the events apart."""
    codes = event_codes(jets)
    numbered = pd.DataFrame({"event": codes, "jet": jets["jet"]})
    # The first jet is no sign of it, because the jets of an event that do not lie together are all number 0.
    if not numbered[numbered["jet"] > 0].duplicated().any():
        return codes, ""
    begins = (numbered["event"].diff() != 0) | (numbered["jet"].diff() <= 0)
    return begins.cumsum().to_numpy(), (
        f"{path}: its event numbers repeat, so only jets in consecutive rows are taken for one event. "
        "Add a column run, lumi or file to tell the events apart."
    )


def _summarised(jets: Jets, columns: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    pt, eta, phi, mass = kinematics(jets)[["pt", "eta", "phi", "mass"]].to_numpy().T
    values = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), mass, *subjettiness(jets, n_max=2).T]
    carried = [name for name in columns if name == "mjj" or is_score(name)]
    identity = columns[["sample", "is_signal", "weight", "jet", *event_key(columns), *carried]]
    summary = identity.assign(pt=pt, eta=eta, **dict(zip(LHCO_COLUMNS, values, strict=True)))
    if set(features).isdisjoint(set(PARTICLES) - set(LHCO)):
        return summary
    return pd.concat([summary, jet_features(jets).set_axis(summary.index)], axis=1)
