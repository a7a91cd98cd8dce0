"""Long scoring says how far it has come, and goes on where it was stopped."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from particle_networks import Formula, jets_with_fields

import jetlens as jl
from jetlens.cli.app import progress_bar
from jetlens.detectors import Network
from jetlens.scoring import adapters, networks, progress, resuming
from jetlens.scoring.detectors import compute
from jetlens.scoring.progress import ProgressLog

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")

JETS = jets_with_fields(400)
LEADING = JETS.to_padded(1)[:, 0, 0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return jl.build(JETS, tmp_path_factory.mktemp("long") / "a", ["euclidean"], [])


@pytest.fixture
def atlas(built, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(networks, "PIECE", 120)
    monkeypatch.setattr(adapters.Adapter, "piece", 120)
    return built.copy(tmp_path / "a")


def interrupted(atlas, detector, **options):
    def stop(done, total):
        if done >= 300:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        atlas.score(detector, "mine", on_progress=stop, **options)
    assert "mine" not in atlas.detectors


def leading(cap=np.inf):
    """A network of the leading pT, and the list of its batches' sizes."""
    module, sizes = Formula(lambda x: x[:, 0, :2]), []
    module.register_forward_hook(lambda _, given, result: sizes.append(len(result)))
    inputs = {"x": [lambda f: np.minimum(f["pt"], cap), "eta"]}
    return Network(module, inputs, 4, score=jl.detectors.Output(column=0), latent=0, batch_size=20), sizes


def test_a_network_goes_on_where_it_stopped_even_in_a_copy(atlas, tmp_path):
    interrupted(atlas, leading()[0])
    (network, sizes), copy = leading(), atlas.copy(tmp_path / "b")
    copy.score(network, "mine")
    assert 100 <= sum(sizes) < 140
    assert_allclose(copy.column("score_mine"), LEADING, rtol=1e-6)
    assert_allclose(copy.points("mine"), JETS.to_padded(1)[:, 0, :2], rtol=1e-6)
    assert not list((tmp_path / "cache").rglob("*.npz"))


def test_work_is_on_disk_before_a_kill_could_come(atlas, tmp_path, monkeypatch):
    kept = {}

    def look(done, total):
        kept[done] = 0
        for path in (tmp_path / "cache").rglob("*.npz"):
            with np.load(path) as stored:
                kept[done] += stored["done"].sum()

    monkeypatch.setattr(resuming, "SAVE_SECONDS", 0)
    atlas.score(leading()[0], "mine", on_progress=look)
    assert len(kept) > 10 and list(kept) == list(kept.values())


def test_a_change_that_touches_one_jet_starts_afresh(atlas):
    interrupted(atlas, leading()[0])
    cap = np.sort(LEADING[:120])[-2]
    atlas.score(leading(cap)[0], "mine")
    assert_allclose(atlas.column("score_mine"), np.minimum(LEADING, cap), rtol=1e-6)


def test_other_jets_and_damaged_files_start_afresh(atlas, tmp_path):
    interrupted(atlas, leading()[0])
    other = jl.build(JETS[::-1], tmp_path / "b", ["euclidean"], [])
    other.score(leading()[0], "mine")
    assert_allclose(other.column("score_mine"), LEADING[::-1], rtol=1e-6)
    interrupted(atlas, leading()[0])
    for file in (tmp_path / "cache").rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:300])
    atlas.score(leading()[0], "mine")
    assert_allclose(atlas.column("score_mine"), LEADING, rtol=1e-6)


@pytest.mark.parametrize(("factor", "expected"), [("1", 64), ("2", 424)])
def test_a_function_resumes_only_if_it_still_gives_the_same(atlas, tmp_path, capsys, factor, expected):
    setting = tmp_path / "factor"

    def scaled(table):
        print(len(table))
        return table["mass"] * float(setting.read_text())

    setting.write_text("1")
    interrupted(atlas, scaled)
    capsys.readouterr()
    setting.write_text(factor)
    atlas.score(scaled, "mine")
    assert sum(map(int, capsys.readouterr().out.split())) == expected  # Each kept piece has 8 jets checked.
    assert_array_equal(atlas.column("score_mine"), float(factor) * atlas.column("mass"))


def test_some_rows_are_scored_without_changing_the_atlas(atlas):
    rows = np.arange(400)[::-3]
    scores, origin = compute(atlas.store, leading()[0], rows)
    assert_allclose(scores, LEADING[rows], rtol=1e-6)
    assert len(origin["sha256"]) == 64
    assert_array_equal(compute(atlas.store, lambda table: table["mass"], rows)[0], atlas.column("mass")[rows])
    assert not atlas.store.has_changed and not atlas.detectors


def test_a_log_gets_few_lines_whose_time_left_allows_for_a_resumed_start(capsys):
    now = [0.0]
    log = ProgressLog("Scoring", lambda: now[0])
    log(0, 5000)
    for done in range(4000, 5001):
        log(done, 5000)
        now[0] += 0.5
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "Scoring: 4,020 of 5,000 (80%), about 8 min left"
    assert lines[-1] == "Scoring: done in 8 min" and 8 < len(lines) < 14


def test_commands_and_python_write_to_a_log_only_when_the_work_is_long(atlas, capsys, monkeypatch):
    atlas.score(leading()[0], "quick")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    atlas.score(leading()[0], "slow")
    assert "Scoring: 20 of 400 (5%), about " in capsys.readouterr().err
    with progress_bar() as bar:
        bar.advance(bar.add_task("Sorting", total=4))
    assert capsys.readouterr().err.startswith("Sorting: 1 of 4 (25%), about ")
