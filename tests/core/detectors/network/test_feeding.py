"""A network gets what it was trained on, or nothing."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from particle_networks import Formula, jets_with_fields
from scipy.special import log_softmax, softmax
from torch import nn

import jetlens as jl
from jetlens.detectors import Classes, Network, Reconstruction

JETS = jets_with_fields(40)
MASSLESS = jl.Jets.from_padded(JETS.to_padded())


def total(x):
    return x.reshape(len(x), -1).sum(axis=1)


@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 1), (np.float32, 40), (np.float16, 40)])
def test_probabilities_get_no_second_softmax(dtype, count):
    rule, inputs, jets = Classes(1, logits=True), {"x": "log_pt"}, JETS[:count]
    with pytest.raises(jl.JetlensError, match="second softmax"):
        Network(lambda x: softmax(x, axis=1).astype(dtype), inputs, 3, score=rule).run(jets)
    pt = jets.to_padded(3)[..., 0]
    scores = Network(lambda x: log_softmax(x, axis=1), inputs, 3, score=rule).score_samples(jets)
    assert_allclose(scores, pt[:, 1] / pt.sum(axis=1), rtol=1e-5)


def squared_mass(f):
    return f["energy"] ** 2 - f["px"] ** 2 - f["py"] ** 2 - f["pz"] ** 2


@pytest.mark.parametrize(
    "entry",
    [
        "mass",
        ["pt", lambda f: f["mass"] + 5],
        ["pt", squared_mass],
        lambda f: np.stack([f["pt"], f.padded(f.jets.particles[:, 3])], axis=1),
    ],
)
def test_missing_masses_are_refused_by_every_route(entry):
    network = Network(total, {"x": entry}, 8)
    network.run(JETS)
    for jets in (MASSLESS, jl.Jets.concatenate([JETS, MASSLESS])):
        with pytest.raises(jl.JetlensError, match="massless"):
            network.run(jets)


def test_energies_noise_and_photons_need_no_masses():
    random = np.random.default_rng(0)
    inputs = {"x": [lambda f: f["log_energy"], "rapidity", lambda f: random.normal(size=f.mask.shape)]}
    Network(total, inputs, 8).run(MASSLESS)
    photons = MASSLESS.with_fields({"type": np.full(len(MASSLESS.particles), 22)})
    assert not Network(total, {"x": "mass"}).score_samples(photons).any()
    filled = Network(total, {"x": "mass"}, fill={"mass": 0.5})
    assert_allclose(filled.score_samples(MASSLESS), 0.5 * JETS.counts)


def pair(f, axis):
    return np.stack([f["pt_fraction"], f["eta"]], axis=axis)


@pytest.mark.parametrize(
    "entry",
    [
        "pt_fraction",
        lambda f: f["pt_fraction"][:, :20],
        lambda f: pair(f, 1),
        lambda f: pair(f, 2)[..., None],
        lambda f: pair(f, 1).reshape(len(f), -1),
        lambda f: pair(f, 2).reshape(len(f), -1),
        lambda f: pair(f, 2).reshape(-1, 32, 2),
        lambda f: f["eta"][:, :, None] * f["eta"][:, None, :],
    ],
)
def test_padding_counts_in_no_error_however_the_input_is_laid_out(entry):
    network = Network(lambda x: np.where(x == 0, 9, x + 0.5), {"x": entry}, 32, score=Reconstruction())
    assert_allclose(network.score_samples(JETS), 0.25, rtol=1e-5)


def test_what_only_looks_like_particles_counts_whole():
    def histogram(f):
        return np.stack([np.histogram(row, 32, (1, 300))[0] for row in f["pt"]]).astype(float)

    for entry in (histogram, ["jet_tau1"] * 32):
        network = Network(lambda x: x + np.arange(32), {"x": entry}, 32, score=Reconstruction())
        assert_allclose(network.score_samples(JETS), np.mean(np.arange(32) ** 2), rtol=1e-5)


def test_an_error_whose_padding_cannot_be_found_is_refused():
    inputs = {"x": lambda f: np.concatenate([f["pt"], f["jet_pt"]], axis=1)}
    with pytest.raises(jl.JetlensError, match="padding cannot be told"):
        Network(lambda x: x, inputs, 32, score=Reconstruction()).run(JETS)


@pytest.mark.parametrize("batch_size", [1, 2, 64])
@pytest.mark.parametrize(
    "model",
    [
        nn.Sequential(nn.BatchNorm1d(4, track_running_stats=False), Formula(total)),
        Formula(lambda x: total(x.softmax(0))),
        lambda x: total(x / x.max()),
        lambda x: total(x) + 0.05 * total(x).mean(),
    ],
)
def test_a_score_that_depends_on_its_batch_is_refused(model, batch_size):
    with pytest.raises(jl.JetlensError, match="other jets in its batch"):
        Network(model, {"x": "log_pt"}, 4, batch_size=batch_size).run(JETS)


def test_a_network_may_draw_random_numbers():
    sampling = Formula(lambda x: total(x + 0.1 * torch.randn_like(x)))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        scores = Network(sampling, {"x": "log_pt"}, 4).score_samples(JETS)
    assert_allclose(scores, total(np.log(JETS.to_padded(4)[..., 0])), atol=1)


def test_fixed_slots_are_kept():
    random = np.random.default_rng(0)
    events = random.uniform(0.1, 3, (30, 7, 3)) * (
        random.random((30, 7, 1)) < np.c_[[1, 0.3, 0, 1, 0.3, 0, 1]]
    )
    jets = jl.Jets.from_padded(events, fields={"slot": np.tile(np.arange(7), (30, 1))})
    inputs = {"x": ["pt", "eta", "phi"], "mask": "mask"}
    given = Network(total, inputs, 7).arrays(jets)
    assert_allclose(given["x"], events)
    assert_array_equal(given["mask"], events[..., 0] > 0)
    with pytest.raises(jl.JetlensError, match="7 fixed slots"):
        Network(total, inputs, 4).arrays(jets)
    assert_allclose(Network(total, inputs, 4, order="slot").arrays(jets)["x"], events[:, :4])
    assert_allclose(Network(total, inputs, 4, order="pt").arrays(jets)["x"], jets.to_padded(4))
    with pytest.raises(jl.JetlensError, match="by their slot, which some of them lack"):
        Network(total, inputs, 7).arrays(jl.Jets.concatenate([jets, MASSLESS]))


def test_any_feature_can_set_the_order():
    given = Network(total, {"x": "eta"}, 3, order="eta").arrays(JETS)["x"]
    assert_allclose(given, [np.sort(JETS.constituents(row)[:, 1])[::-1][:3] for row in range(len(JETS))])


def test_one_message_lists_all_that_is_missing_and_each_can_be_filled():
    inputs = {"x": ["pt", "quality", "is_muon", lambda f: f["chi2"]], "y": ["jet_npv"]}
    with pytest.raises(
        jl.JetlensError, match=r"4 variables.*quality, is_muon \(needs type\), .*chi2.*jet_npv"
    ):
        Network(total, inputs).arrays(MASSLESS)
    fill = {"quality": 5, "type": 13, "chi2": lambda f: 2 * f["pt"], "jet_npv": "jet_n_constituents"}
    network = Network(total, inputs, 30, fill=fill)
    given, pt = network.arrays(MASSLESS), MASSLESS.to_padded(30)[..., 0]
    assert_allclose(given["x"], np.stack([pt, 5 * (pt > 0), pt > 0, 2 * pt], axis=2))
    assert_array_equal(given["y"][:, 0], MASSLESS.counts)
    assert network.describe()["filled"] == {
        "quality": "constant 5",
        "type": "constant 13",
        "chi2": "function <lambda>",
        "jet_npv": "feature jet_n_constituents",
    }
    with pytest.raises(jl.JetlensError, match="qualty, which the network does not read"):
        Network(total, inputs, fill=fill | {"qualty": 1}).arrays(MASSLESS)


def test_a_filling_may_mend_the_feature_that_it_replaces():
    mixed = jl.Jets.concatenate([JETS, MASSLESS])
    network = Network(total, {"x": "charge"}, fill={"charge": lambda f: np.nan_to_num(f["charge"])})
    assert_allclose(network.score_samples(mixed), total(np.nan_to_num(mixed.pad(mixed.fields["charge"]))))


@pytest.mark.parametrize("name", ["pt", "jet_pt"])
def test_an_input_function_may_not_mix_jets(name):
    def standardised(f):
        return (f[name] - f[name].mean()) / f[name].std()

    for inputs, fill in (([standardised], None), (standardised, None), (["z"], {"z": standardised})):
        with pytest.raises(jl.JetlensError, match="depend on the other jets"):
            Network(total, {"x": inputs}, 20, fill=fill).run(JETS)


def test_an_input_function_may_be_random_or_work_within_a_jet():
    random = np.random.default_rng(0)
    inputs = [lambda f: f["pt"] / f["pt"].max(axis=1, keepdims=True), lambda f: random.random(f.mask.shape)]
    for each in inputs:
        assert np.isfinite(Network(total, {"x": [each]}, 20).score_samples(JETS)).all()
