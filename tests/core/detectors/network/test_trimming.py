"""Padding is cut only where that leaves every answer as it was."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from particle_networks import Formula, jets_with_fields
from published_networks import particlenet

import jetlens as jl
from jetlens.detectors import Network

WHOLE = jets_with_fields(200, particles=60)
JETS = WHOLE.truncated(np.random.default_rng(0).integers(1, 60, len(WHOLE)))
# Coarse angles put many neighbours at the same distance.
INPUTS = {"x": ["log_pt", lambda f: np.round(20 * f["delta_eta"])], "mask": lambda f: f["mask"]}


def neighbours(x, mask):
    places = x[..., 1].masked_fill(~mask, 1e6)
    nearest = (places[:, :, None] - places[:, None, :]).abs().topk(k=12, largest=False).indices
    around = x[..., 0].gather(1, nearest.flatten(1)).view_as(nearest).sum(2)
    return (around * mask).sum(1)


def run(function, **options):
    """The scores, those of the bare function, and the share of the slots that it was called with."""
    slots = []

    def noting(x, mask):
        slots.append(mask.numel())
        return function(x, mask)

    network = Network(Formula(noting), INPUTS, 96, **options)
    arrays = network.arrays(JETS)
    bare = function(torch.tensor(arrays["x"]).float(), torch.tensor(arrays["mask"]))
    return network.score_samples(JETS), bare.numpy(), sum(slots) / (96 * len(JETS))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, mask: (x.tanh().sum(2) * mask).sum(1),
        lambda x, mask: (x[..., 0] - 4).max(1).values + (-x[..., 0]).max(1).values,
        lambda x, mask: x[:, :, 0].sum(1) + x[:, 29, 0],
        neighbours,
    ],
)
def test_a_network_that_ignores_its_padding_gets_less_of_it(function):
    scores, bare, share = run(function)
    assert_allclose(scores, bare, rtol=1e-5, atol=1e-5)
    assert share < 0.7
    assert run(function, trim=False)[2] >= 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x, mask: x.mean((1, 2)),
        lambda x, mask: x.flatten(1) @ torch.linspace(0, 1, 192),
        lambda x, mask: x.sum((1, 2)) + 1e-3 * x.shape[1],
        lambda x, mask: x.sum((1, 2)) + (mask.sum(1) == 1) * x.shape[1],
        lambda x, mask: x.sum((1, 2)) + (mask.sum(1) == JETS.counts.max()) * x.shape[1],
    ],
)
def test_a_network_that_sees_its_padding_keeps_all_of_it(function):
    scores, bare, share = run(function)
    assert_allclose(scores, bare, rtol=1e-5, atol=1e-5)
    assert share >= 1


def test_a_function_that_may_compile_each_shape_meets_few_of_them():
    sizes = set()

    def summed(x):
        sizes.add(len(x) if x.shape[1] < 96 else 2)
        return x.sum(axis=1)

    assert_allclose(
        Network(summed, {"x": "pt"}, 96).score_samples(JETS), JETS.to_padded()[..., 0].sum(1), 1e-5
    )
    assert {2} < sizes <= {2, 4, 8, 16, 32, 64}


def test_ties_in_a_network_that_trims_itself_are_no_dependence_on_the_batch():
    def self_trimming(x, mask):
        width = max(int(mask.sum(1).max()), 12)
        return neighbours(x[:, :width], mask[:, :width])

    assert np.isfinite(Network(Formula(self_trimming), INPUTS, 96).score_samples(JETS[:60])).all()


@pytest.mark.slow
def test_the_published_particlenet_scores_the_probes_as_it_does_bare(public_data):
    network, probes = particlenet(public_data / "models" / "ParticleNet_kin.pt"), jl.Atlas.open("probes")
    jets = probes.jets(np.linspace(0, len(probes) - 1, 128).astype(int), probes.observables)
    widths = []
    with torch.no_grad():
        given = [torch.tensor(values).float().split(4) for values in network.arrays(jets).values()]
        bare = torch.cat([network.model.module(*batch) for batch in zip(*given, strict=True)])
    network.model.module.bn_fts.register_forward_hook(lambda _, given, out: widths.append(out.shape[2]))
    assert_allclose(network.score_samples(jets), 1 - bare[:, 0], atol=1e-4)
    assert np.median(widths) < 80


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file"), [("particlenet", "ParticleNet_kin.pt"), ("particlenet_types", "ParticleNet_kinpid.pt")]
)
def test_the_folded_particlenet_and_the_shipped_scores_are_those_of_weavers_module(public_data, name, file):
    """Two neighbours may lie equally far to the last bit, and rounding then moves weaver's own answer too."""
    weights = public_data / "models" / file
    for probes in map(jl.Atlas.open, ("probes", "probes-500")):
        rows = np.linspace(0, len(probes) - 1, 100).astype(int)
        jets = probes.jets(rows, probes.observables)
        assert jets.counts.min() < 16  # so that some neighbours are padding
        expected = particlenet(weights, trim=False, batch_size=4).score_samples(jets)
        folded = particlenet(weights, folded=True).score_samples(jets)
        for found in (folded, probes.column(f"score_{name}")[rows]):
            assert np.mean(np.abs(found - expected) < 1e-4) >= 0.98
            assert_allclose(found, expected, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["ParticleNet_kin.pt", "ParticleNet_kinpid.pt"])
def test_particlenet_knows_the_probes_that_are_like_its_classes(public_data, file):
    network = particlenet(public_data / "models" / file, folded=True, latent=0)
    probes = jl.Atlas.open("probes-500")
    table = probes.to_pandas()
    # The classes are QCD, Hbb, Hcc, Hgg, H4q, Hqql, Zqq, Wqq, Tbqq and Tbl.
    alike = {3: ("gluons", 2, 125), 4: ("4p", 4, 125), 6: ("2p", 2, 91), 7: ("2p", 2, 80), 8: ("3p", 3, 173)}
    for number, (sample, prongs, mass) in alike.items():
        chosen = (table["sample"] == sample) & (table["truth_prongs"] == prongs)
        rows = np.sort((table["truth_mass"][chosen] - mass).abs().nsmallest(30).index)
        assert network.run(probes.jets(rows, probes.observables)).latent.mean(axis=0).argmax() == number
