import json

import numpy as np
import pytest
from scipy import stats

import jetlens as jl
from jetlens.simulate import les_houches
from jetlens.simulate.acceptance import Probes
from jetlens.simulate.cascades import (
    MIN_SHARE,
    contained_cascades,
    from_rapidity,
    invariant_mass,
    pt_eta_phi,
    separation,
)
from jetlens.simulate.families import FAMILIES, UU
from jetlens.simulate.processes import find
from jetlens.simulate.shard import Shard

CASCADES = list(dict.fromkeys(each for family in FAMILIES for each in family.cascades if each.products))


def moving(count, pt, mass):
    return from_rapidity(*(np.full(count, value) for value in (pt, 0.5, 3.0, mass)))


def test_every_cascade_conserves_momentum_and_stays_in_the_jet():
    parent, random = moving(4, 1200.0, 150.0), np.random.default_rng(0)
    for cascade in CASCADES:
        momenta, fits = contained_cascades(cascade, parent, 0.8, random)
        final = [not each.products for each in cascade.walk()]
        np.testing.assert_allclose(momenta[:, final].sum(axis=1), parent, rtol=1e-8)
        masses = [each.rest_mass for each in cascade.walk() if not each.products]
        np.testing.assert_allclose(invariant_mass(momenta[0, final]), masses, atol=0.01)
        prongs = momenta[fits][:, [each.is_prong for each in cascade.walk()]]
        pt = pt_eta_phi(prongs)[0]
        assert fits.any() and (pt > MIN_SHARE * pt.sum(axis=1, keepdims=True)).all()
        if prongs.size:
            assert (separation(prongs, prongs.sum(axis=1, keepdims=True)) < 0.8).all()


def test_an_isotropic_decay_shares_the_momentum_uniformly():
    momenta, _ = contained_cascades(UU, moving(3000, 1200.0, 20.0), 0.8, np.random.default_rng(0))
    share = pt_eta_phi(momenta[:, 1])[0] / 1200
    assert stats.kstest(share, stats.uniform(MIN_SHARE, 1 - 2 * MIN_SHARE).cdf).pvalue > 0.01


def test_every_colour_line_is_closed():
    for cascade in CASCADES:
        momenta = np.ones((1, len(list(cascade.walk())), 4))
        lines = les_houches.event_texts(cascade, momenta, momenta)[0].splitlines()[2:-1]
        rows = np.array([line.split()[:6] for line in lines], int)
        colours, anticolours = rows[rows[:, 1] == 1, 4:].T
        assert sorted(colours[colours > 0]) == sorted(anticolours[anticolours > 0])
        assert len(set(colours[colours > 0])) == np.count_nonzero(colours)


def test_probes_are_made_at_the_users_pt_and_radius(run_cli, tmp_path):
    options = ("simulate", "probes", "-o", tmp_path, "--no-delphes", "--sample", "4p=40", "--pt", 500, 700)
    assert run_cli(*options, "--radius", 1.0)[0] == 0
    jets = jl.read(tmp_path)
    table, truth = jl.observables(jets), jets.columns
    assert len(jets) == 40 and table["pt"].between(500, 700).all()
    assert (truth["truth_prongs"] == 4).all() and 0.3 < truth["truth_farthest"].max() < 1.0
    assert truth["truth_mass"].nunique() == 40 and truth["truth_mass"].max() > 10 * truth["truth_mass"].min()
    assert (table["mass"] > 0.9 * truth["truth_mass"]).mean() > 0.95
    assert "radius 1.0" in run_cli(*options)[2]


@pytest.mark.parametrize(
    "options", [("--pt", 1000, 900), ("--pt", 20, 40), ("--radius", 3), ("--pt", "nan", 900)]
)
def test_impossible_probes_are_refused(run_cli, tmp_path, options):
    status, _, message = run_cli("simulate", "probes", "-o", tmp_path / "out", "--no-delphes", *options)
    assert (status, "robes" in message, list(tmp_path.iterdir())) == (1, True, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "types", "low", "high"),
    [("photons", [22], 0.6, 1), ("leptons", [11, 13], 0.4, 1), ("gluons", [11, 13], 0, 0.03)],
)
def test_a_family_is_made_of_what_it_is_named_for(name, types, low, high):
    jets = Shard(Probes(), find(name, FAMILIES), 0, 40, seed=0).simulate()
    assert low <= np.average(np.isin(jets.fields["type"], types), weights=jets.particles[:, 0]) <= high


@pytest.mark.slow
def test_a_semivisible_jet_loses_the_share_that_its_sector_says():
    family = find("semivisible", FAMILIES)
    batch = Probes().generator(family, 1, multiparton=False).next_batch(100)
    seen, made = (np.hypot(*each.momentum[:, :2].T).sum() for each in (batch.visible, batch.prongs))
    assert seen / made == pytest.approx(1 - batch.truth["truth_invisible"].iloc[0], abs=0.15)


def test_a_sample_that_never_passes_the_cuts_is_given_up(monkeypatch):
    monkeypatch.setattr("jetlens.simulate.shard._FRUITLESS_BATCHES", 1)
    acceptance = Probes((500, 700))
    with pytest.raises(jl.JetlensError, match="Hardly any jets of QCD"):
        Shard(acceptance, Probes((200, 230)).processes[0], 0, 10, seed=0).simulate()


@pytest.mark.slow
def test_no_dark_particle_is_seen():
    """Pythia leaves the second of two dark strings unfragmented if the first gives only leptons."""
    batch = Probes().generator(find("dark_leptons", FAMILIES), 1, multiparton=False).next_batch(30)
    assert len(batch.events) > 20 and np.abs(batch.visible.pdg_id).max() < 10_000


def test_a_folder_with_older_dark_showers_is_not_added_to(run_cli, tmp_path):
    options = ("simulate", "probes", "-o", tmp_path, "--no-delphes", "--sample", "2p=2")
    assert run_cli(*options)[0] == 0
    record = json.loads((tmp_path / "simulation.json").read_text())
    del record["dark_showers"], record["vincia"]
    (tmp_path / "simulation.json").write_text(json.dumps(record))
    (tmp_path / "semivisible-00000.parquet").touch()
    assert "simulated semivisible" in " ".join(run_cli(*options)[2].split())
    (tmp_path / "semivisible-00000.parquet").unlink()
    assert run_cli(*options)[0] == 0


@pytest.mark.slow
def test_vincia_showers_the_same_cascades_differently():
    usual, other = (Probes(vincia=each) for each in (False, True))
    first, second = (each.generator(each.processes[3], 1, False).next_batch(10) for each in (usual, other))
    masses = (np.sort(each.prongs.origin_mass) for each in (first, second))  # the records' orders differ
    np.testing.assert_allclose(*masses, rtol=1e-6)
    assert len(second.visible.event) != len(first.visible.event)
    assert "semivisible" not in [process.name for process in other.processes]
