"""A network is fed what the user asked for, and its outputs become the score that they asked for."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
import vector
from numpy.testing import assert_allclose, assert_array_equal
from particle_networks import Formula, Tagger, export_onnx, jets_with_fields, tagger_inputs
from scipy.spatial.distance import cdist
from scipy.special import softmax
from torch import nn

import jetlens as jl
from jetlens.detectors import Classes, Network, Output, Reconstruction
from jetlens.detectors.network.features import DERIVED

JETS = jets_with_fields(70)
INPUTS = {"x": ["pt_fraction", "charge"], "mask": "mask"}


def fed(inputs, particles=24, jets=JETS, **options):
    """The arguments that a module is called with."""
    seen = {}

    def note(*lone, **named):
        seen.update({name: value.numpy() for name, value in (named or {"x": lone[0]}).items()})
        return torch.zeros(len(jets))

    Network(Formula(note), inputs, particles, batch_size=len(jets), **options).score_samples(jets)
    return seen


def test_derived_features_agree_with_the_vector_library():
    names = [*DERIVED, "pt", "eta", "phi", "mass", "charge"]
    given = fed({"x": names}, 10)["x"]
    for row in range(len(JETS)):
        jet = JETS[row]
        p = vector.array(dict(zip(("pt", "eta", "phi", "mass"), jet.particles.T, strict=True)))
        axis, f = p.sum(), jet.fields
        expected = {name: getattr(p, name) for name in ("pt", "eta", "phi", "mass", "px", "py", "pz")}
        expected |= {"energy": p.E, "rapidity": p.rapidity, "unweighted_pt": p.pt, "charge": f["charge"]}
        expected |= {
            "pt_fraction": p.pt / p.pt.sum(),
            "pt_rel": p.pt / axis.pt,
            "energy_fraction": p.E / axis.E,
        }
        for name in ("pt", "energy", "pt_fraction", "pt_rel", "energy_fraction"):
            expected[f"log_{name}"] = np.log(expected[name])
        expected |= {"delta_eta": p.deltaeta(axis), "delta_phi": p.deltaphi(axis), "delta_r": p.deltaR(axis)}
        codes = {"charged_hadron": 211, "neutral_hadron": 130, "photon": 22, "electron": 11, "muon": 13}
        expected |= {f"is_{name}": f["type"] == code for name, code in codes.items()}
        for name in ("d0", "dz"):
            expected[f"tanh_{name}"] = np.tanh(f[name])
            expected[f"{name}_significance"] = f[name] / np.where(f["charge"] == 0, 1, f[f"{name}_error"])
        for at, name in enumerate(names):
            assert_allclose(given[row, :, at], expected[name][:10], rtol=1e-5, atol=1e-6, err_msg=name)


def test_padding_masks_per_jet_inputs_and_functions():
    jets = jl.Jets.from_padded(
        [[[10, 0, 0], [30, 0, 0]], [[20, 0, 0], [0, 0, 0]]], pd.DataFrame({"npv": [5, 7]})
    )
    inputs = {
        "x": ["log_pt", lambda f: np.log(f["pt"] / f["jet_pt"]), "jet_npv"],
        "mask": "mask",
        "padding": "padding",
        "column": ["mask"],
        "jet": ["jet_pt", "jet_n_constituents", lambda f: f["pt"].max(axis=1)],
        "pairs": lambda f: f["pt"][:, :, None] * f["pt"][:, None, :],
    }
    given = fed(inputs, 3, jets)
    x = [
        [[np.log(30), np.log(0.75), 5], [np.log(10), np.log(0.25), 5], [0, 0, 0]],
        [[np.log(20), 0, 7], [0] * 3, [0] * 3],
    ]
    assert_allclose(given["x"], x, atol=1e-6)
    assert given["mask"].dtype == bool and given["mask"].tolist() == [[1, 1, 0], [1, 0, 0]]
    assert_array_equal(given["padding"], ~given["mask"])
    assert_allclose(given["jet"], [[40, 2, 30], [20, 1, 20]])
    assert given["pairs"].shape == (2, 3, 3) and given["column"].shape == (2, 3, 1)
    turned = fed(inputs, 3, jets, channels_first=True)
    assert_array_equal(turned["x"], given["x"].swapaxes(1, 2))
    assert_array_equal(turned["jet"], given["jet"])


def test_classes_ratios_and_a_latent_vector_come_from_one_pass():
    module, calls = Tagger(), []
    with torch.no_grad():
        logits, latent = (each.numpy() for each in copy.deepcopy(module).eval()(*tagger_inputs(JETS)))
    module.register_forward_hook(lambda *_: calls.append(1))
    p = softmax(logits.astype(float), axis=1)
    rules = {
        "top": (Classes("top", logits=True, output=0), p[:, 2]),
        "ratio": (Classes(1, "QCD*", logits=True, output=0), p[:, 1] / (p[:, 0] + p[:, 1])),
        "any": (Classes(against=0, logits=True, output=0), 1 - p[:, 0]),
        "range": (Classes("1-2", logits=True, output=0), 1 - p[:, 0]),
        "logit": (Output(0, column=1), logits[:, 1]),
        "own": (lambda out, given: out[0][:, 0] * given["mask"].sum(1), logits[:, 0] * JETS.counts),
    }
    scores = {name: rule for name, (rule, _) in rules.items()}
    network = Network(module, INPUTS, 24, score=scores, latent=1, class_names=["QCD_b", "W", "top"])
    result = network.run(JETS)
    assert len(calls) == 4  # 70 jets in batches of 64, and two of them alone
    for name, (_, expected) in rules.items():
        assert_allclose(result.scores[name], expected, rtol=1e-4, atol=1e-6)
    assert_allclose(result.latent, latent, atol=1e-6)
    by_layer = Network(module, INPUTS, 24, score=Output(0, 0), latent="head").run(JETS)
    assert_allclose(by_layer.latent, logits, atol=1e-6)


@pytest.mark.parametrize("channels_first", [False, True])
def test_reconstruction_errors_leave_the_padding_out(channels_first):
    scores = {"mse": Reconstruction(), "chamfer": Reconstruction(error="chamfer")}
    shifted = Formula(lambda x: x + 0.3)
    network = Network(shifted, {"x": ["eta", "phi"]}, 30, score=scores, channels_first=channels_first)
    found = network.run(JETS).scores
    assert_allclose(found["mse"], 0.09, rtol=1e-4)
    clouds = [JETS.constituents(row)[:, 1:3] for row in range(len(JETS))]
    squared = [cdist(cloud, cloud + 0.3, "sqeuclidean") for cloud in clouds]
    assert_allclose(found["chamfer"], [each.min(0).mean() + each.min(1).mean() for each in squared], 1e-4)


@pytest.mark.parametrize("fails", [False, True])
def test_the_module_is_left_as_it_was_found(fails):
    module = Tagger().double()
    module.head.eval()
    module.head.bias.requires_grad_(False)
    before, states = copy.deepcopy(module.state_dict()), []

    def score(outputs):
        states.append((module.training, module.dropout.training, torch.is_grad_enabled()))
        return outputs[0][:, 0] * (np.nan if fails else 1)

    network = Network(module, INPUTS, 24, score=score, latent="head", device="cpu")
    if fails:
        with pytest.raises(jl.JetlensError, match="not finite"):
            network.run(JETS)
    else:
        network.run(JETS)
    assert set(states) == {(False, False, False)} and torch.is_grad_enabled()
    assert module.training and module.dropout.training and not module.head.training
    assert not module.head._forward_hooks and module.head.weight.dtype == torch.float64
    assert [each.requires_grad for each in module.head.parameters()] == [True, False]
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())


def test_the_hash_follows_the_weights():
    module = Tagger()
    first = Network(module, INPUTS).describe()["sha256"]
    assert Network(Tagger(), INPUTS).describe()["sha256"] == first
    module.head.bias.data[0] += 1e-6
    assert Network(module, INPUTS).describe()["sha256"] != first


def test_arguments_go_by_name_or_else_in_order():
    class Unnamed(nn.Module):
        def forward(self, *given):
            return (given[0] - given[1]).sum(1).squeeze()

    swapped = {"mask": "mask", "x": INPUTS["x"]}
    scores = [Network(Tagger(), each, score=Output(0, 0)).score_samples(JETS) for each in (INPUTS, swapped)]
    assert_array_equal(*scores)
    network = Network(Unnamed(), {"a": ["mask"], "b": ["pt_fraction"]})
    assert_allclose(network.score_samples(JETS[:65]), JETS.counts[:65] - 1, rtol=1e-5)


@pytest.mark.parametrize("dynamic", [True, False])
def test_an_onnx_file_agrees_with_its_module(dynamic, tmp_path):
    path = export_onnx(Tagger(), tmp_path / "tagger.onnx", dynamic)
    expected = Network(Tagger(), INPUTS, 24, score=Classes(1, logits=True, output=0), latent=1).run(JETS)
    score = Classes(1, logits=True, output="logits")
    found = Network(path, INPUTS, 24, score=score, latent="latent").run(JETS)
    assert_allclose(found.scores["score"], expected.scores["score"], atol=1e-6)
    assert_allclose(found.latent, expected.latent, atol=1e-5)
    with pytest.raises(jl.JetlensError, match=r"takes 'x' in the shape .* 24, 2\), and was given"):
        Network(path, INPUTS, 25, score=score).run(JETS)
    with pytest.raises(jl.JetlensError, match=r"onnxruntime-gpu|could not start"):
        Network(path, INPUTS, 24, score=score, device="cuda:99").run(JETS)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ({"x": ["pt", "chrage"], "mask": "mask"}, {}, "Did you mean charge"),
        ({"x": ["pt", "tau21"], "mask": "mask"}, {}, "Write jet_tau21"),
        ({"x": ["pt"], "mask": "mask"}, {}, r"failed on x of shape \(64, 128, 1\).*list of features"),
        ({"x": ["pt", "eta"], "valid": "mask"}, {}, "arguments are x, mask"),
        ({"x": ["pt", lambda f: f["pt"][:, :3]], "mask": "mask"}, {}, r"gave shape \(70, 3\)"),
        ({"x": ["pt", lambda f: 1 / f["charge"]], "mask": "mask"}, {}, "not finite for some jets"),
        (["pt"], {}, "Name each argument"),
        (INPUTS, {}, "several outputs"),
        (INPUTS, {"score": Output(0)}, r"shape \(64, 3\).*Classes\(1\)"),
        (INPUTS, {"score": Classes(1, output=0)}, "logits=True"),
        (INPUTS, {"score": Classes(3, output=0, logits=True)}, "no class 3. Choose from 0 to 2"),
        (INPUTS, {"score": Classes(1, [1, 2], output=0, logits=True)}, "none on both"),
        (INPUTS, {"score": Reconstruction(output=0)}, "cannot be a reconstruction"),
        (INPUTS, {"score": Output(0, 0), "latent": "neck"}, "no output or layer 'neck'"),
        (INPUTS, {"score": Output(0, 0), "latent": "particle"}, r"must be \(jets, dimensions\)"),
        (INPUTS, {"particles": 10**9}, "at most 10,000"),
        (INPUTS, {"device": "cuda:99"}, "'cuda:99' cannot be used"),
    ],
)
def test_mistakes_are_named(inputs, options, message):
    with pytest.raises(jl.JetlensError, match=message):
        Network(Tagger(), inputs, **options).run(JETS)
