"""The benchmark's inputs. Each is made when it is first asked for, and files are kept for the next run.

An attribute that is named as a public call's parameter is what that call gets for it.
"""

import itertools
import os
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from build import write_input

import jetlens as jl
import jetlens_pretrained
from jetlens.measures.precomputation import precompute
from jobs.large_table import drawn_atlas

REGION = (3300, 3700)
PUBLIC_DATA = Path(os.environ.get("JETLENS_TEST_DATA", Path(__file__).parents[4] / "shared" / "data"))
_OUTPUTS = itertools.count()


class Inputs:
    column, detector, embedding, sample, feature = "mass", "mlp", "euclidean", "2p170", 0
    row, other, kind, start, stop, most = 3, 7, 20, 10, 90, 16
    threshold, background_efficiency, radius, signal_region = 1.0, 0.1, 1.0, REGION
    name, consequence, device, is_truncated = "new", "nothing follows", "cpu", False
    polygon, centre = ((-0.1, -0.1), (0.2, -0.1), (0.1, 0.1)), (0.1, 0.1)

    def __init__(self, home, scratch, n_rows, n_detectors, n_jets, n_events):
        self.home, self.scratch, self.n_rows, self.n_detectors = home, scratch, n_rows, n_detectors
        self.n_jets, self.n_events = n_jets, n_events

    def new(self, suffix=""):
        return self.scratch / f"out-{next(_OUTPUTS)}{suffix}"

    def kept(self, name, write):
        if not (self.home / name).exists():
            write(self.home / name)
        return self.home / name

    def saved(self, thing, suffix=""):
        path = self.new(suffix)
        thing.save(path)
        return path

    # A table of jets, with kinds, weights and detectors.

    @cached_property
    def atlas_path(self):
        """Indexed as by `jetlens index`. The first job that needs a flat score leaves it in the index."""
        path = drawn_atlas(self.home, self.n_rows, self.n_detectors)
        precompute(jl.Atlas.open(path).store)
        return path

    @property
    def atlas(self):
        """Opened anew, so that no answer is in memory."""
        return jl.Atlas.open(self.atlas_path)

    @cached_property
    def table(self):
        names = ["is_signal", "weight", "event", "jet", "kind", "mass", "softdrop_mass", "pt", "width"]
        return self.atlas.to_pandas([*names, "score_mlp", "score_wide", "poincare_x", "poincare_y"])

    scores = first = property(lambda self: self.table["score_mlp"].to_numpy())
    second = property(lambda self: self.table["score_wide"].to_numpy())
    is_signal = property(lambda self: self.table["is_signal"].to_numpy(bool))
    is_background = property(lambda self: ~self.is_signal)
    weights = property(lambda self: self.table["weight"].to_numpy())
    kinds = property(lambda self: self.table["kind"].to_numpy())
    against = property(lambda self: self.table[["mass", "softdrop_mass"]].to_numpy())
    observables = property(lambda self: self.table[["pt", "width"]])
    points = p = q = property(lambda self: self.table[["poincare_x", "poincare_y"]].to_numpy())
    folder = output = property(new)

    @cached_property
    def score_file(self):
        table = self.table[["event", "jet", "score_mlp"]].rename(columns={"score_mlp": "score_mine"})
        return self.kept(f"{self.n_rows}-scores.parquet", table.sample(frac=1, random_state=0).to_parquet)

    # Jets with their constituents.

    @cached_property
    def jet_file(self):
        def write(path):
            write_input(jl.Atlas.open("probes").jets(slice(None), fields=()), path, self.n_jets)

        return self.kept(f"{self.n_jets}-jets.parquet", write)

    @cached_property
    def jets(self):
        return jl.read(self.jet_file)

    @cached_property
    def clouds(self):
        return jl.Embedder.load("euclidean").preprocess(self.jets)

    @property
    def jet_atlas(self):
        return jl.Atlas.open(self.kept(f"{self.n_jets}-jets.atlas", lambda path: jl.build(self.jets, path)))

    data = inputs = property(lambda self: self.jet_file)
    parts = property(lambda self: [self.jets, self.jets])
    particles = momenta = property(lambda self: self.jets.particles)
    counts = property(lambda self: self.jets.counts)
    array = property(lambda self: self.jets.to_padded(64))
    fields = property(lambda self: {"charge": np.zeros(len(self.jets.particles))})

    @cached_property
    def card(self):
        return jl.Card.open(self.kept("card.json", lambda path: jl.card("wide", quick=True).save(path)))

    # Dijet events, with a little signal.

    @cached_property
    def _dijets(self):
        table = pd.read_parquet(jetlens_pretrained.SAMPLES / "dijets.parquet").sample(frac=1, random_state=0)
        return table.drop(columns=["event", "sample"], errors="ignore")

    @cached_property
    def events(self):
        background = self._dijets[~self._dijets["is_signal"]][: self.n_events]
        return pd.concat([background, self.signal[: self.n_events // 100]], ignore_index=True)

    signal = property(lambda self: self._dijets[self._dijets["is_signal"]][-self.n_events // 5 :])
    X = property(lambda self: self.events.drop(columns=["mjj", "is_signal"]).to_numpy())
    m = property(lambda self: self.events["mjj"].to_numpy())
    signal_X = property(lambda self: self.signal.drop(columns=["mjj", "is_signal"]).to_numpy())
    signal_m = property(lambda self: self.signal["mjj"].to_numpy())
    template = property(
        lambda self: self._dijets[~self._dijets["is_signal"]][self.events.columns[1:5]][
            -self.n_events :
        ].to_numpy()
    )
    U = property(lambda self: np.random.default_rng(0).random(self.X.shape))

    @cached_property
    def event_file(self):
        return self.kept(f"{self.n_events}-events.parquet", self.events.to_parquet)

    @cached_property
    def hunted(self):
        """An atlas of the events, with a hunt in it."""

        def write(path):
            table = self.events.assign(score_mine=-self.events["tau21_heavy"])
            jl.build(table, path, {"plane": ("m_light", "delta_m")}).hunt(REGION, score="mine", store="bump")

        return jl.Atlas.open(self.kept(f"{self.n_events}-events.atlas", write))

    @cached_property
    def hunt(self):
        return self.hunted.hunt(REGION, score="mine")

    @cached_property
    def scan_folder(self):
        def write(path):
            arrays = self.X[:, -1], self.m, self.signal_X[:, -1], self.signal_m
            jl.injection_scan(*arrays, REGION, path, detector=None, sizes=[10, 200], repeats=1, cut=0.05)

        return self.kept(f"{self.n_events}-scan", write)

    @cached_property
    def validation_folder(self):
        def write(path):
            jl.validate(self.events, REGION, path, signals=self.signal, searches=["two-prong"], toys=1)

        return self.kept(f"{self.n_events}-validation", write)

    @cached_property
    def density(self):
        return jl.BoostedDensity(random_state=0).fit(self.X)
