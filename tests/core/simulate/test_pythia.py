import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import jetlens as jl
from jetlens.search.events import read_events
from jetlens.simulate.acceptance import Dijets, MatchedJets
from jetlens.simulate.dark_sector import DarkSector
from jetlens.simulate.delphes import Delphes
from jetlens.simulate.processes import DIJET_CLASSES, JET_CLASSES, find
from jetlens.simulate.pythia import Generator, start_pythia
from jetlens.simulate.shard import Shard

pytestmark = pytest.mark.slow


@pytest.fixture
def delphes(unavailable):
    try:
        return Delphes.locate()
    except jl.JetlensError as error:
        unavailable(str(error))


@pytest.mark.parametrize("process", JET_CLASSES[1:], ids=lambda process: process.name)
def test_the_prongs_add_up_to_the_class_mass(process):
    batch = Generator(process, 1, multiparton=False).next_batch(10)
    origins, counts = np.unique(batch.prongs.origin, return_counts=True)
    assert counts.tolist() == [int(process.name[0])] * 20
    totals = np.array([batch.prongs.momentum[batch.prongs.origin == each].sum(axis=0) for each in origins])
    masses = np.sqrt(totals[:, 3] ** 2 - (totals[:, :3] ** 2).sum(axis=1))
    # A top's b quark is recorded before it radiates against the W, which costs the sum a little.
    assert np.median(masses) == pytest.approx(
        int(process.name[2:]), rel=0.1 if process.name[0] == "3" else 0.02
    )


def test_matched_jets_have_the_class_mass_and_the_common_spectrum():
    table = jl.observables(Shard(MatchedJets(), find("4p400", JET_CLASSES), 0, 100, seed=0).simulate())
    assert table["mass"].median() == pytest.approx(400, rel=0.04)
    np.testing.assert_array_equal(
        np.histogram(table["pt"], MatchedJets.pt_edges)[0], np.rint(MatchedJets.shares * 100)
    )


def test_a_killed_run_leaves_no_workers_and_no_temporary_files(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    options = ["-o", tmp_path / "jets", "--sample", "QCD=5000", "--shard-size", "5", "--workers", "2"]
    command = [sys.executable, "-m", "jetlens", "simulate", "jets", *options]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as run:
        while run.poll() is None and not any(tmp_path.glob("jets/QCD-*")):
            time.sleep(0.1)
        workers = psutil.Process(run.pid).children()
        run.kill()
    assert len(workers) >= 2
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert not any(scratch.iterdir())


def test_a_run_is_seeded_and_resumes(run_cli, tmp_path):
    def simulate(folder, *options):
        common = ("--sample", "qcd", "--sample", "2p80=5", "--shard-size", 5)
        return run_cli("simulate", "jets", "-o", tmp_path / folder, *common, *options)

    assert simulate("grown", "-n", 7)[0] == 0
    untouched = (tmp_path / "grown" / "QCD-00000.parquet").stat().st_mtime_ns
    assert simulate("grown", "-n", 10)[0] == simulate("parallel", "-n", 10, "--workers", 2)[0] == 0
    assert (tmp_path / "grown" / "QCD-00000.parquet").stat().st_mtime_ns == untouched
    grown, parallel = jl.read(tmp_path / "grown"), jl.read(tmp_path / "parallel")
    np.testing.assert_array_equal(grown.particles, parallel.particles)
    assert grown.columns.groupby(["sample", "is_signal"]).size().to_dict() == {
        ("2p80", True): 5,
        ("QCD", False): 10,
    }
    stored = pd.read_parquet(tmp_path / "grown" / "2p80-00000.parquet").iloc[0]
    assert stored["jet_radius"] == 0.8
    np.testing.assert_array_equal(stored["part_charge"] != 0, np.isin(stored["part_type"], (11, 13, 211)))
    assert not grown.columns.duplicated(["event", "jet"]).any()
    assert len(set(jl.observables(grown)["pt"])) == 15
    assert "simulated with seed 0" in simulate("grown", "--seed", 1)[2]


def test_delphes_keeps_the_momentum_and_merges_particles(delphes):
    batch = Generator(DIJET_CLASSES[1], 1, multiparton=False).next_batch(60)
    truth = batch.visible.as_lists(batch.events)
    seen, again = (delphes.detect(batch.visible, batch.events, seed=1) for _ in range(2))
    np.testing.assert_array_equal(seen.particles, again.particles)
    response = seen.to_padded()[..., 0].sum(axis=1) / truth.to_padded()[..., 0].sum(axis=1)
    assert np.median(response) == pytest.approx(1, abs=0.03)
    assert 0.005 < response.std() < 0.1
    assert seen.counts.sum() < 0.7 * truth.counts.sum()


def test_dijets_pass_the_trigger_and_the_mass_window(delphes):
    jets = Shard(Dijets(), DIJET_CLASSES[0], 0, 12, 0, delphes).simulate()
    assert jets.columns["jet"].tolist() == [0, 1] * 12
    events = jl.observables(jl.Jets(jets.particles, jets.offsets[::2]))
    assert events["mass"].between(3100, 3900).all()
    assert (jl.observables(jets)["pt"][::2] > 1200).all()


def test_a_missing_delphes_says_how_to_install_it(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("DELPHES_DIR", str(tmp_path))
    status, _, message = run_cli("simulate", "jets", "-o", tmp_path / "out", "--delphes")
    assert (status, "conda-forge delphes" in message, list(tmp_path.iterdir())) == (1, True, [])


def test_delphes_gives_the_particle_fields(delphes):
    batch = Generator(find("3p170", JET_CLASSES), 1, multiparton=False).next_batch(30)
    seen = delphes.detect(batch.visible, batch.events, seed=1)
    fields, tracked = seen.fields, seen.fields["charge"] != 0
    assert set(fields["type"][tracked]) == {11, 13, 211} and set(fields["type"][~tracked]) == {22, 130}
    assert not fields["d0"][~tracked].any() and fields["d0_error"][tracked].all()
    pulls = np.abs(fields["d0"][tracked] / fields["d0_error"][tracked])
    assert 0.67 < np.median(pulls) < 1  # most tracks are prompt,
    assert 0.05 < (pulls > 4).mean() < 0.3  # and those of the b quarks are not


@pytest.mark.slow
def test_an_own_card_is_the_one_that_runs(delphes, tmp_path):
    card = tmp_path / "poor tracker.tcl"
    card.write_text(delphes.card.read_text().replace("(0.95)", "(0.05)"), newline="\r\n")
    batch = Generator(JET_CLASSES[2], 1, multiparton=False).next_batch(10)
    usual, poor = (each.detect(batch.visible, batch.events, 1) for each in (delphes, Delphes.locate(card)))
    assert np.count_nonzero(poor.fields["charge"]) < 0.7 * np.count_nonzero(usual.fields["charge"])


def test_a_card_without_particle_flow_is_refused(delphes, tmp_path):
    (card := tmp_path / "card.tcl").write_text("set ExecutionPath { ParticlePropagator }")
    with pytest.raises(jl.JetlensError, match="does not write particle-flow candidates"):
        Delphes.locate(card)


def test_a_dark_shower_that_is_scaled_up_has_as_many_mesons():
    """Pythia's manual: if all masses and the energy grow by one factor, the multiplicity stays."""

    def mesons(factor):
        sector = DarkSector(3 * factor, 1.5 * factor, 0, ((13, -13),))
        mass = 200 * factor
        resonance = (f"4900023:{each}" for each in (f"m0 = {mass}", "mWidth = 1", f"mMin = {0.9 * mass}"))
        decay = ("4900023:onMode = off", "4900023:onIfAny = 4900101", "PartonLevel:ISR = off")
        settings = ("HiddenValley:ffbar2Zv = on", *resonance, *decay, *sector.settings)
        ids = start_pythia("dark", settings, 1, multiparton=False).nextBatch(200).prt.id
        return np.count_nonzero((ids == 4900111) | (ids == 4900113)) / len(ids)

    assert mesons(10) == pytest.approx(mesons(1), rel=0.06)


@pytest.mark.parametrize("process", [JET_CLASSES[0], *Dijets().processes], ids=lambda process: process.name)
def test_pythia_takes_each_setting_as_it_is_given(process):
    """It moves a value into its allowed range without a word."""
    pythia = start_pythia(process.name, process.settings, 1, multiparton=False)
    given = dict(each.split(" = ") for each in process.settings if not each[0].isdigit())
    numbers = {name: float(value) for name, value in given.items() if value != "on"}
    held = pythia.settings
    assert {name: (held.parm if held.isParm(name) else held.mode)(name) for name in numbers} == numbers


@pytest.mark.parametrize(
    ("name", "masses"),
    [("Twoprong", (250, 250)), ("Fourandtwo", (400, 170)), ("Sixprong", (450, 450)), ("Gluons", (300, 120))],
)
def test_a_dijet_signal_has_its_jets_masses(name, masses):
    acceptance = Dijets((2800, 5000))
    jets = Shard(acceptance, find(name, acceptance.processes), 0, 40, 0).simulate()
    found = np.sort(jl.observables(jets)["mass"].to_numpy().reshape(-1, 2))[:, ::-1]
    assert np.median(found, axis=0) == pytest.approx(masses, rel=0.2)


def test_dijets_fill_the_range_that_is_asked_for(run_cli, tmp_path):
    assert (
        run_cli("simulate", "dijets", "-o", tmp_path / "a", "--sample", "QCD=80", "--mass", 2800, 5000)[0]
        == 0
    )
    masses = read_events(tmp_path / "a").masses
    assert 2800 < masses.min() < 3000 and 4000 < masses.max() < 5000
    assert (
        "simulated with mass" in run_cli("simulate", "dijets", "-o", tmp_path / "a", "--sample", "QCD=80")[2]
    )
    assert "cannot be made" in run_cli("simulate", "dijets", "-o", tmp_path / "b", "--mass", 2.8, 5)[2]
