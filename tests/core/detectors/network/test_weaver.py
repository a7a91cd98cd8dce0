"""Models that weaver itself exports, against weaver's own preprocessing of a real JetClass-II file."""

import json
import subprocess
import sys
import warnings

import awkward as ak
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from particle_networks import jets_with_fields

import jetlens as jl
from jetlens.detectors import Network

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")

LENGTH = 48  # Some of the jets have more particles than this, and some fewer.
SCALED = [f"part_{name}_scale" for name in ("px", "py", "pz", "energy")]
NEW_VARIABLES = {
    "part_mask": "ak.ones_like(part_px)",
    "part_pt": "np.sqrt(part_px**2 + part_py**2)",
    "part_pt_log": "np.log(part_pt)",
    "part_e_log": "np.log(part_energy)",
    "part_pt_scale_log": "np.log(500 * part_pt / jet_pt)",
    "part_e_scale_log": "np.log(500 * part_energy / jet_pt)",
    "part_logptrel": "np.log(part_pt / jet_pt)",
    "part_logerel": "np.log(part_energy / jet_energy)",
    "part_deltaR": "np.sqrt(part_deta**2 + part_dphi**2)",
    "part_d0": "np.tanh(part_d0val)",
    "part_dz": "np.tanh(part_dzval)",
    **{name: f"500 * {name.removesuffix('_scale')} / jet_pt" for name in SCALED},
    "label_QCD": "jet_label >= 161",
    "label_two": "jet_label < 15",
    "label_more": "(jet_label >= 15) & (jet_label < 161)",
}
# Each is a name, then any of: centre, scale, lower and upper bound, and the value to pad with.
FEATURES = [
    ["part_pt_log", 1.7, 0.7],
    ["part_e_log", 2, 3, -1, 4],
    ["part_pt_scale_log", 1, 0.5, -5, 5, -3],
    ["part_e_scale_log", None, 7, 0, 1],  # With no centre, weaver neither scales nor clips.
    ["part_logptrel", -4.7, 0.7],
    ["part_logerel", -4.7, 0.7],
    ["part_deltaR", 0.2, 4],
    ["part_d0err", 0, 10, 0, 1],
    ["part_dzerr", 0, 1, 0, 1],
    *("part_charge", "part_d0", "part_dz", "part_deta", "part_dphi"),
    *(f"part_is{kind}" for kind in ("ChargedHadron", "NeutralHadron", "Photon", "Electron", "Muon")),
]
NETWORK = """
import torch
from weaver.nn.model.ParticleNet import ParticleNet
from weaver.nn.model.ParticleTransformer import ParticleTransformer

class Model(torch.nn.Module):
    def __init__(self, width, **options):
        super().__init__()
        self.net = {constructor}

    def forward(self, points, features, vectors, mask):
        return self.net({arguments})

def get_model(config, **options):
    names = list(config.input_names)
    return Model(len(config.input_dicts["pf_features"]), **options), dict(
        input_names=names,
        input_shapes=dict((name, (1, *shape[1:])) for name, shape in config.input_shapes.items()),
        output_names=["softmax"],
        dynamic_axes=dict(dict.fromkeys(names, {{0: "N", 2: "P"}}), softmax={{0: "N"}}),
    )
"""
MODELS = {
    "part": {
        "constructor": "ParticleTransformer(width, 3, embed_dims=[16, 16], pair_embed_dims=[8], num_heads=2, "
        "num_layers=1, num_cls_layers=1, **options)",
        "arguments": "features, vectors, mask",
    },
    "particlenet": {
        "constructor": "ParticleNet(width, 3, [(4, (8, 8))], [(8, 0.1)], **options)",
        "arguments": "points, features, mask",
    },
}


def data_config(padding):
    from weaver.utils.data.config import DataConfig

    groups = {"pf_points": ["part_deta", "part_dphi"], "pf_features": FEATURES, "pf_vectors": SCALED}
    inputs = {name: {"length": LENGTH, "pad_mode": padding, "vars": each} for name, each in groups.items()}
    inputs["pf_mask"] = {"length": LENGTH, "vars": ["part_mask"]}
    labels = {"type": "simple", "value": ["label_QCD", "label_two", "label_more"]}
    return DataConfig(False, new_variables=NEW_VARIABLES, inputs=inputs, labels=labels)


def weavers_inputs(file, config):
    from weaver.utils.data.preprocess import _build_new_variables
    from weaver.utils.dataset import _finalize_inputs

    made = _finalize_inputs(_build_new_variables(ak.from_parquet(file), config.var_funcs), config)
    return {name: made[f"_{name}"] for name in config.input_names}


def answer(model, inputs):
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        return model(*(torch.tensor(each, dtype=torch.float32) for each in inputs.values())).numpy()


@pytest.fixture(scope="module")
def file(public_data):
    return public_data / "jetclass" / "JetClassII_example.parquet"


@pytest.fixture(scope="module")
def atlas(file, tmp_path_factory):
    return jl.build(file, tmp_path_factory.mktemp("weaver") / "a", ["euclidean"], [])


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "padding"), [("part", "wrap"), ("particlenet", "constant")])
def test_a_model_that_weaver_exports_scores_as_in_weaver(kind, padding, file, atlas, tmp_path, run_cli):
    config, source = data_config(padding), NETWORK.format(**MODELS[kind])
    config.dump(tmp_path / "data.yaml")
    (tmp_path / "network.py").write_text(source)
    inputs, defined = weavers_inputs(file, config), {}
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(), torch.no_grad():
        exec(source, defined)
        torch.manual_seed(0)
        model = defined["get_model"](config, for_inference=True)[0].eval()
        for weights in model.parameters():  # An untrained network gives all jets much the same answer.
            weights.add_(0.3 * torch.randn_like(weights))
        last = [each for each in model.modules() if getattr(each, "out_features", 0) == 3][-1]
        last.bias -= torch.tensor(answer(model, inputs)).log().mean(0)  # Make every class likely.
    torch.save(model.state_dict(), tmp_path / "state.pt")
    export = "--data-config data.yaml --network-config network.py --model-prefix state.pt"
    command = [sys.executable, "-m", "weaver.train", *export.split(), "--export-onnx", "./model.onnx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    onnx, preprocess = tmp_path / "model.onnx", tmp_path / "preprocess.json"
    jets = atlas.jets(None, atlas.observables)
    assert jets.counts.min() < LENGTH < jets.counts.max()
    ours = Network.from_weaver(onnx, preprocess, padding=padding).arrays(jets)
    for name, made in ours.items():
        assert_allclose(made, inputs[name], atol=1e-4, rtol=1e-5, err_msg=name)
    expected = answer(model, inputs)
    if kind == "part":
        # ParT takes the logarithm of a photon's squared mass, which is rounding noise. So weaver's own answer
        # hangs on the last bit of the four-vectors, and can be compared only with those bits shared.
        nudged = np.nextafter(inputs["pf_vectors"], np.float32(0))
        assert np.abs(answer(model, inputs | {"pf_vectors": nudged}) - expected).max() > 1e-3
        expected = answer(model, inputs | {"pf_vectors": ours["pf_vectors"]})

    given = ["score", atlas.path, "--onnx", onnx, "--preprocess", preprocess, "--overwrite"]
    assert run_cli(*given)[::2] == (0, "")
    assert run_cli(*given, "--class", "label_two", "--against", "label_QCD", "--name", "ratio")[0] == 0
    found = jl.Atlas.open(atlas.path).to_pandas(["score_model", "score_ratio"])
    assert expected[:, 0].std() > 0.01
    assert_allclose(found["score_model"], 1 - expected[:, 0], atol=1e-4)
    assert_allclose(found["score_ratio"], expected[:, 1] / expected[:, :2].sum(axis=1), atol=1e-4)


@pytest.fixture
def exported(tmp_path):
    """A model of one input that sums over the padding too, and a function that writes its JSON file."""
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(30, 2), torch.nn.Softmax(1))
    module[1].bias.data.zero_()
    module[1].weight.data = torch.tensor([[0.0], [0.01]]).repeat(1, 30)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, (torch.ones(4, 1, 30),), tmp_path / "m.onnx", input_names=["pf"], dynamo=False
        )

    def network(variable="part_pt_log", outputs=("label_QCD", "label_H"), group="pf", **options):
        scaling = {"median": 1, "norm_factor": 2, "lower_bound": -1, "upper_bound": 4, "pad": 0}
        described = {"var_names": [variable], "var_infos": {variable: scaling}, "var_length": 30}
        text = json.dumps({"output_names": outputs, "input_names": [group], group: described})
        (tmp_path / "preprocess.json").write_text(text, encoding="utf-8-sig")
        return Network.from_weaver(tmp_path / "m.onnx", tmp_path / "preprocess.json", **options)

    return network


def test_padding_that_matters_is_asked_about(exported):
    jets = jets_with_fields(9)
    values = [np.clip(2 * (np.log(jets.constituents(row)[:, 0]) - 1), -1, 4) for row in range(9)]
    with pytest.warns(jl.JetlensWarning, match="--padding wrap or --padding constant"):
        wrapped = exported().score_samples(jets)
    constant = exported(padding="constant").score_samples(jets)
    assert_allclose(100 * np.log(wrapped / (1 - wrapped)), [np.resize(v, 30).sum() for v in values], 1e-4)
    assert_allclose(100 * np.log(constant / (1 - constant)), [v.sum() for v in values], 1e-4)


def test_without_a_qcd_class_each_class_gets_a_score(exported):
    assert list(exported(outputs=["label_b", "label_c"], padding="wrap").scores) == ["b", "c"]


def test_a_file_that_does_not_fit_is_refused_and_never_evaluated(exported, tmp_path):
    with pytest.raises(jl.JetlensError, match=r"variable .np\.log\(part_pt\)., which JetClass"):
        exported("np.log(part_pt)", padding="wrap").run(jets_with_fields(2))
    with pytest.raises(jl.JetlensError, match="does not describe the input 'pf'"):
        exported(group="sv")
    with pytest.raises(jl.JetlensError, match="needs each particle's charge"):
        exported("part_charge", padding="wrap").run(jets_with_fields(2).with_fields(None))
    (tmp_path / "data.yaml").write_text("inputs: {}")
    with pytest.raises(jl.JetlensError, match="not the YAML data configuration"):
        Network.from_weaver(tmp_path / "m.onnx", tmp_path / "data.yaml")
