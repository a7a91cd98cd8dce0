"""The compiled networks against the torch modules that they were trained as."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from synthetic import synthetic_jets

import jetlens as jl
from jetlens.detectors.jet import wide
from jetlens.detectors.jet.splitting_network import SplittingNetwork
from jetlens.detectors.jet.splittings import SPLITTING, splittings
from jetlens.embedding.layers import SILU, Layer
from jetlens.embedding.space import to_disk

JETS = synthetic_jets(420, particles=40)


def loaded(network, arrays):
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
    return network.double().requires_grad_(False)


@pytest.mark.parametrize(
    "shape", [(0, 3, 2), (1, 1, 1), (5, 7, 16), (97, 33, 17), (200, 4, 0), (99, 333, 70)]
)
def test_a_layer_equals_the_matrix_product(shape):
    rng, (n, inputs, outputs) = np.random.default_rng(0), shape
    rows, matrix, bias = (rng.normal(size=size) for size in ((n, inputs), (outputs, inputs), outputs))
    rows = rows.clip(0)
    np.testing.assert_allclose(Layer(matrix, bias)(rows), rows @ matrix.T + bias, atol=1e-4)


def test_the_activation_is_good_to_single_precision():
    values = np.append(np.linspace(-70, 70, 10_001), [-1e30, 1e30, np.nan]).astype(np.float32)
    found = Layer(np.ones((1, 1), np.float32), np.zeros(1, np.float32))(values[:, None], SILU)[:, 0]
    np.testing.assert_allclose(found[:-3], values[:-3] * expit(values[:-3].astype(float)), rtol=3e-7)
    np.testing.assert_allclose(found[-3:], [0, 1e30, np.nan], rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize("name", ["euclidean", "euclidean16", "poincare"])
def test_a_map_equals_its_torch_module(name):
    model = jl.Embedder.load(name)
    expected = loaded(model.network, model.weights)(torch.tensor(model.preprocess(JETS))) * model.card["unit"]
    if name == "poincare":
        expected = model.geometry.recentre(to_disk(expected, model.geometry.scale), model.card["centre"])
    np.testing.assert_allclose(model.embed(JETS), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["autoencoder", "mlp"])
def test_a_perceptron_equals_its_torch_module(name):
    detector, inputs = jl.detectors.load(name), np.random.default_rng(0).normal(size=(50, 48))
    expected = loaded(detector._network(), detector.arrays_)(torch.tensor(inputs))
    np.testing.assert_allclose(detector._outputs(inputs), expected, rtol=1e-4, atol=1e-4)


def test_what_wide_has_learned_equals_its_torch_module():
    detector, features = jl.detectors.load("wide"), jl.detectors.JetFeatures(JETS)
    arrays = detector.arrays_
    network = loaded(SplittingNetwork(14, len(SPLITTING) + 1, detector.width, detector.rounds), arrays)
    hidden = []
    network.jet[4].register_forward_pre_hook(lambda _, given: hidden.extend(given))
    rows = wide._rows(features.logarithms(wide._OBSERVABLES), *splittings(JETS, 32), arrays)
    outputs = network.float()(torch.tensor(rows)).numpy()
    directions = torch.linalg.svd(network.jet[6].weight.abs().T * network.jet[4].weight).Vh[:4].numpy()
    directions = np.array([each * np.sign(max(each, key=abs)) for each in directions])

    learned = detector.learned(features)
    expected = wide.flatten(outputs, features.logarithms(wide.FLAT_IN), arrays)
    np.testing.assert_allclose(learned[:, 0], expected, atol=1e-4)
    np.testing.assert_allclose(learned[:, 1:], hidden[0].numpy() @ directions.T, atol=1e-3)
    np.testing.assert_array_equal(learned[:, 0], detector.score_samples(JETS))
    assert detector.learned(JETS[:0]).shape == (0, 5)


@pytest.mark.parametrize("name", ["euclidean", "euclidean16", "autoencoder", "mlp", "wide"])
def test_a_jet_gets_the_same_bits_wherever_it_stands(name):
    run = jl.Embedder.load(name).embed if "euclidean" in name else jl.detectors.load(name).score_samples
    whole = run(JETS)
    for start in (1, 7, 50, 419):
        np.testing.assert_array_equal(run(JETS[start:]), whole[start:])


@pytest.mark.parametrize("name", ["centre", "cloud.2.bias", "particle.0.0.weight"])
def test_weights_that_do_not_fit_are_refused(name):
    model = jl.Embedder.load("euclidean")
    for weights in (model.weights | {name: model.weights[name][..., :1]}, {}):
        with pytest.raises(jl.JetlensError, match="do not fit"):
            jl.Embedder(model.card, weights).embed(JETS[:2])
