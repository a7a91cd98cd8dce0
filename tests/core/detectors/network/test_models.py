"""Every form of a model runs, gets only what it can hold, and is told apart from others by its hash."""

import functools
import types
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from particle_networks import Formula, jets_with_fields, tagger_inputs
from scipy.special import softmax
from torch import nn

import jetlens as jl
from jetlens.detectors import Classes, Network

# torch calls TorchScript and its own quantisation deprecated, and users still have such models.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

JETS = jets_with_fields(21)
INPUTS = {"mask": "mask", "x": ["pt_fraction", "charge"]}
X, MASK = tagger_inputs(JETS, 20)


class Plain(nn.Module):
    """`shift` is a weight that no state dictionary holds."""

    def __init__(self, shift=0.0, seed=0):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            self.layer, self.dropout = nn.Linear(2, 3), nn.Dropout(0.5)
        self.shift = torch.full((3,), shift)

    def forward(self, x, mask):
        return (self.dropout(self.layer(x) + self.shift).tanh() * mask[..., None]).sum((1, 2))


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x, mask):
        return self.inner(x, mask)


def export(module, **options):
    return torch.export.export(module, (X[:4], MASK[:4]), **options)


FORMS = {
    "plain": lambda module: module,
    "scripted": torch.jit.script,
    "traced": lambda module: torch.jit.trace(module, (X, MASK), check_trace=False),
    "frozen": lambda module: torch.jit.freeze(torch.jit.script(module)),
    "optimised": lambda module: torch.jit.optimize_for_inference(torch.jit.script(module)),
    "wrapped frozen": lambda module: Wrapper(torch.jit.freeze(torch.jit.script(module))),
    "program": export,
    "exported by name": lambda module: torch.export.export(module, (X[:4],), {"mask": MASK[:4]}).module(),
    "wrapped export": lambda module: Wrapper(
        export(module, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * 2).module()
    ),
    "closure": lambda module: lambda x, mask: module(torch.tensor(x), torch.tensor(mask)),
    "dictionary": lambda module: lambda given: module(torch.tensor(given["x"]), torch.tensor(given["mask"])),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_modules_answer_and_a_hash_of_its_weights(form):
    modules = [Plain().eval(), Plain().eval(), Plain(seed=1).eval(), Plain(shift=0.1).eval()]
    networks = [Network(FORMS[form](module), INPUTS, 20) for module in modules]
    before = networks[0].describe()["sha256"]
    assert_allclose(networks[0].score_samples(JETS), modules[0](X, MASK).detach(), atol=1e-5)
    hashes = [network.describe()["sha256"] for network in networks]
    assert before == hashes[0] == hashes[1] and len(set(hashes)) == 3


def test_a_frozen_module_gets_its_own_precision():
    frozen = FORMS["frozen"](Plain().double().eval())
    assert_allclose(Network(frozen, INPUTS, 20).score_samples(JETS), frozen(X.double(), MASK), atol=1e-6)


@pytest.mark.parametrize("form", ["traced", "program"])
def test_dropout_that_is_fixed_in_a_graph_is_refused(form):
    with pytest.raises(jl.JetlensError, match="in training mode"):
        Network(FORMS[form](Plain()), INPUTS, 20).run(JETS)


@pytest.mark.parametrize("form", ["scripted", "frozen", "program"])
def test_a_compiled_modules_layers_are_refused(form):
    with pytest.raises(jl.JetlensError, match="layers of a scripted"):
        Network(FORMS[form](Plain().eval()), INPUTS, 20, latent="layer").run(JETS)


class KerasLike:
    def __init__(self, value):
        self.value = value

    def get_weights(self):
        return [np.full(3, self.value)]

    def __call__(self, *arguments, **options):
        return self.value * arguments[0]["x"].sum(axis=(1, 2))


def hidden_buffer(value):
    module = nn.Identity()
    module.register_buffer("scale", torch.tensor(value), persistent=False)
    return module


def quantised(value):
    with warnings.catch_warnings(action="ignore"):
        return torch.ao.quantization.quantize_dynamic(Plain(seed=value).eval(), {nn.Linear})


def with_global(value):
    return eval("lambda x: x * scale", {"scale": np.array([value])})


@pytest.mark.parametrize(
    "make",
    [
        hidden_buffer,
        quantised,
        with_global,
        KerasLike,
        lambda value: torch.jit.script(quantised(value)),
        lambda value: torch.jit.freeze(torch.jit.script(quantised(value))),
        lambda value: Formula(lambda x: value * x),
        lambda value: functools.partial(np.multiply, value),
        lambda value: np.full(3, value).dot,
    ],
)
def test_weights_reach_the_hash_wherever_they_are_kept(make):
    first, again, other = (Network(make(value), INPUTS).describe()["sha256"] for value in (1, 1, 2))
    assert first == again != other


def test_a_keras_model_gets_its_inputs_as_one_dictionary():
    assert_allclose(Network(KerasLike(2), INPUTS, 20).score_samples(JETS), 2 * X.sum((1, 2)), atol=1e-5)


def write(path, nodes, kind, outputs, weights=(), **options):
    x = helper.make_tensor_value_info("x", kind, ["jets", 3])
    graph = helper.make_graph(nodes, "graph", [x], outputs, list(weights))
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    path.parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path, **options)
    return path


def weighted_sum(path, kind=TensorProto.FLOAT, value=1, **options):
    cast = helper.make_node("Cast", ["x"], ["real"], to=TensorProto.FLOAT)
    nodes = [cast, helper.make_node("MatMul", ["real", "w"], ["y"])]
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["jets", 1])
    weights = [numpy_helper.from_array(np.full((3, 1), value, np.float32), "w")]
    return write(path, nodes, kind, [y], weights, **options)


@pytest.mark.parametrize("options", [{"location": "w" * 150}, {"all_tensors_to_one_file": False}])
def test_weights_beside_an_onnx_file_reach_its_hash(options, tmp_path):
    options = options | {"save_as_external_data": True, "size_threshold": 0}
    paths = [weighted_sum(tmp_path / str(value) / "m.onnx", value=value, **options) for value in (1, 2)]
    assert paths[0].read_bytes() == paths[1].read_bytes()
    first, second = (Network(path, {"x": "pt"}, 3) for path in paths)
    assert first.describe()["sha256"] != second.describe()["sha256"]
    assert set(first.files) == set(paths[0].parent.iterdir())


def test_weights_that_cannot_be_read_give_no_hash(tmp_path):
    session = onnxruntime.InferenceSession(weighted_sum(tmp_path / "m.onnx"))
    network = Network(lambda x: session.run(None, {"x": x}), {"x": "pt"}, 3)
    assert "sha256" not in network.describe()
    assert_allclose(network.score_samples(JETS), JETS.to_padded(3)[..., 0].sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "fits", "spoilt"),
    [
        (TensorProto.INT64, "type", "pt"),
        (TensorProto.INT8, "charge", "type"),
        (TensorProto.UINT8, "type", "charge"),
        (TensorProto.BOOL, "mask", "charge"),
        (TensorProto.FLOAT16, "charge", lambda f: 1e6 * f["pt"]),
    ],
)
def test_an_onnx_input_takes_only_what_its_type_can_hold(kind, fits, spoilt, tmp_path):
    path = weighted_sum(tmp_path / "m.onnx", kind)
    values = JETS.fields.get(fits, np.ones(len(JETS.particles)))
    assert_allclose(Network(path, {"x": fits}, 3).score_samples(JETS), JETS.pad(values, 3).sum(axis=1))
    with pytest.raises(jl.JetlensError, match=r"cannot hold|too large"):
        Network(path, {"x": spoilt}, 3).run(JETS)


@pytest.mark.parametrize("rule", [Classes("higgs"), Classes(2), Classes(2, output=0), Classes(2, output="p")])
def test_a_map_of_probabilities_after_a_label_keeps_its_classes_order(rule, tmp_path):
    labels = ["top", "qcd", "higgs"]
    nodes = [
        helper.make_node("Softmax", ["x"], ["table"], axis=1),
        helper.make_node("ArgMax", ["x"], ["label"], axis=1, keepdims=0),
        helper.make_node("ZipMap", ["table"], ["p"], domain="ai.onnx.ml", classlabels_strings=labels),
    ]
    entry = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    outputs = [
        helper.make_tensor_value_info("label", TensorProto.INT64, ["jets"]),
        helper.make_value_info("p", helper.make_sequence_type_proto(entry)),
    ]
    path = write(tmp_path / "m.onnx", nodes, TensorProto.FLOAT, outputs)
    scores = Network(path, {"x": "pt_fraction"}, 3, score=rule).score_samples(JETS)
    assert_allclose(scores, softmax(X[:, :3, 0].numpy(), axis=1)[:, 2], atol=1e-6)


EXAMPLE = torch.ones(3, 20, 2)


class Attending(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.layers = nn.ModuleList([nn.MultiheadAttention(2, 1, dropout=dropout, batch_first=True)])

    def forward(self, x):
        return self.layers[0](x, x, x, need_weights=False)[0].sum((1, 2))


def of_one_input(model):
    return Network(model, {"x": INPUTS["x"]}, 20)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_traced_lists_of_modules_and_attention_run():
    module = Attending(0.5).eval()
    expected = module(X.float()).detach()
    network = of_one_input(torch.jit.trace(module, EXAMPLE, check_trace=False))
    assert_allclose(network.score_samples(JETS), expected, rtol=1e-4, atol=1e-4)
    assert network.describe()["sha256"]


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    ("module", "exported"),
    [(Attending(0.5), False), (Attending(0.5), True)]
    + [(kind(0.5, inplace=True), False) for kind in (nn.Dropout, nn.Dropout1d)],
)
def test_every_kind_of_fixed_dropout_is_refused(module, exported):
    x = EXAMPLE.clone()
    fixed = torch.export.export(module, (x,)) if exported else torch.jit.trace(module, x, check_trace=False)
    with pytest.raises(jl.JetlensError, match="in training mode"):
        of_one_input(fixed).run(JETS)


class Scaling(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = nn.Parameter(torch.tensor(factor))

    def forward(self, x):
        return self.factor * x


def in_a_distribution(value):
    module, moved = nn.Identity(), torch.distributions.AffineTransform(value, 1.0)
    module.density = torch.distributions.TransformedDistribution(torch.distributions.Normal(0, 1), moved)
    return module


def in_a_traced_function(value):
    weights = torch.full((2,), value)
    traced = torch.jit.trace(lambda x: x * weights, EXAMPLE)
    return lambda x: traced(torch.as_tensor(x))


def in_a_traced_method(value):
    forward = torch.jit.trace(Scaling(value), EXAMPLE).forward
    return lambda x: forward(torch.as_tensor(x))


def in_an_exported_program(value):
    program = torch.export.export(Scaling(value), (EXAMPLE,))
    return lambda x: program.module()(torch.as_tensor(x))


def in_a_python_module(value):
    mine = types.ModuleType("mine")
    mine.net = Scaling(value)
    return lambda x: mine.net(torch.as_tensor(x))


@pytest.mark.parametrize(
    "hidden",
    [in_a_distribution, in_a_traced_function, in_a_traced_method, in_an_exported_program, in_a_python_module],
)
def test_weights_outside_any_layer_are_hashed(hidden):
    first, again, other = (of_one_input(hidden(value)).describe()["sha256"] for value in (2.0, 2.0, 3.0))
    assert first == again != other
