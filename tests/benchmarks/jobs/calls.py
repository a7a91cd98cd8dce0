"""A job for every public function and method.

A new method is found by itself. Each parameter that it requires gets the attribute of that name from
`Inputs`, unless `GIVEN` says otherwise. A new class needs a line in `OWNERS`.
"""

import inspect
from functools import cache, partial

import numpy as np
from public_names import members, public

import jetlens as jl
import jetlens_dashboard
from jetlens.detectors.network.features import Features
from jetlens.view.view import HistogramOptions
from jobs import Job
from jobs.inputs import PUBLIC_DATA, REGION, Inputs
from jobs.peers import AUC, BOOSTING, FASTJET

_JET_DETECTORS = {
    "Autoencoder": "autoencoder",
    "MLP": "mlp",
    "XGBoost": "xgboost",
    "MassCut": "mass",
    "Wide": "wide",
    "IsolationForest": "isolation_forest",
    "Rarity": "rarity",
    "NeighbourEMD": "emd_knn",
    "NeighbourRadiation": "emd_radiation",
    "JetDetector": "mass",
}
_WINDOWED = ("CWoLa", "TreeANODE", "NeuralCWoLa", "ANODE", "CATHODE")
_RESONANT = (*_WINDOWED, "Idealised", "Supervised")
_WITH_CONSTITUENTS = {
    *(
        "add_distortion",
        "add_embedding",
        "add_features",
        "add_kinds",
        "distortion",
        "embedder",
        "jets",
        "neighbours",
        "score",
    ),
    *("distances", "jet", "mean_jet", "transport", "samples"),
}
_ADDING = ("add_", "combine", "decorrelate", "score")


def _atlas(inputs, method):
    if method == "hunt":
        return inputs.hunted
    return inputs.jet_atlas if method in _WITH_CONSTITUENTS else inputs.atlas


def _own_atlas(inputs, method):
    atlas = _atlas(inputs, method)
    return atlas.copy(inputs.new(".atlas")) if method.startswith(_ADDING) else atlas


@cache
def _resonant(name, inputs, is_fitted):
    detector = getattr(jl.detectors, name)(*[REGION] * (name in _WINDOWED))
    return detector.fit(*_labels(name, inputs).values()) if is_fitted else detector


def _labels(name, inputs):
    if name == "Supervised":
        return {"X": inputs.X, "is_signal": inputs.events["is_signal"]}
    return {"X": inputs.X} | ({"template": inputs.template} if name == "Idealised" else {"m": inputs.m})


def _network(*_):
    return jl.detectors.Network(lambda x: x.sum(axis=(1, 2)), {"x": ["pt", "eta", "phi"]}, 32)


# By class: the object that a method is called on, and the peer.
OWNERS = {
    "Atlas": (_own_atlas, AUC),
    "atlas.plot": (lambda inputs, method: _atlas(inputs, method).plot, AUC),
    "Explorer": (lambda inputs, _: jetlens_dashboard.explore(inputs.atlas), AUC),
    "View": (lambda inputs, _: jl.View(filters=["pt > 500"]), AUC),
    "Roc": (lambda inputs, _: jl.roc(inputs.scores, inputs.is_signal, inputs.weights), AUC),
    "AreaRoc": (lambda inputs, _: jl.area_roc(inputs.points, inputs.scores, inputs.is_signal), AUC),
    "Euclidean": (lambda *_: jl.Euclidean(), AUC),
    "Poincare": (lambda *_: jl.Poincare(), AUC),
    "Jets": (lambda inputs, _: inputs.jets, FASTJET),
    "Embedder": (lambda *_: jl.Embedder.load("euclidean"), FASTJET),
    "Kinds": (lambda *_: jl.Kinds.load(), FASTJET),
    "Card": (lambda inputs, _: inputs.card, FASTJET),
    "JetFeatures": (lambda inputs, _: jl.detectors.JetFeatures(inputs.jets), FASTJET),
    "JetImage": (lambda *_: jl.detectors.JetImage(), FASTJET),
    "Network": (_network, FASTJET),
    "Hunt": (lambda inputs, _: inputs.hunt, BOOSTING),
    "Validation": (lambda inputs, _: jl.Validation.open(inputs.validation_folder), BOOSTING),
    "InjectionScan": (lambda inputs, _: jl.InjectionScan.open(inputs.scan_folder), BOOSTING),
    "BoostedDensity": (
        lambda inputs, method: jl.BoostedDensity() if method == "fit" else inputs.density,
        BOOSTING,
    ),
}
OWNERS |= {
    name: (lambda *_, shipped=shipped: jl.detectors.load(shipped), FASTJET)
    for name, shipped in _JET_DETECTORS.items()
}
OWNERS |= {
    name: (lambda inputs, method, name=name: _resonant(name, inputs, method != "fit"), BOOSTING)
    for name in _RESONANT
}
_FUNCTION_PEERS = dict.fromkeys(("hunt", "validate", "limit", "injection_scan"), BOOSTING)
_FUNCTION_PEERS |= dict.fromkeys(("read", "observables", "vary", "build", "train", "card", "load"), FASTJET)
_FUNCTION_PEERS |= dict.fromkeys(("emd", "emd_matrix"), FASTJET)

_SCAN = {"sizes": [10, 300], "repeats": 1, "cut": 0.05}
_TWO = {"observed": "2p170", "expected": "QCD"}
_WEAVER = PUBLIC_DATA / "models" / "cms_scouting_particlenet"
# By call: the arguments that are not simply the inputs of their names.
GIVEN = {
    "roc": lambda i: {"weights": i.weights},
    "roc_band": lambda i: {"weights": i.weights, "events": i.table["event"].to_numpy()},
    "breadth": lambda i: {"weights": i.weights, "events": i.table["event"].to_numpy()},
    "compare": lambda i: {"weights": i.weights, "kinds": i.kinds},
    "decorrelate": lambda i: {"weights": i.weights},
    "emd": lambda i: {"a": i.clouds[0], "b": i.clouds[1]},
    "emd_matrix": lambda i: {"clouds": i.clouds[:500]},
    "vary": lambda i: {"energy_scale": 1.02, "pileup": 20},
    "train": lambda i: {"steps": 100, "blocks": 20},
    "card": lambda i: {"detector": "wide", "quick": i.n_jets < 1000},
    "hunt": lambda i: {"signal_region": REGION},
    "validate": lambda i: {"signal_region": REGION, "toys": 1, "searches": ["hunt"]},
    "Validation.open": lambda i: {"folder": i.validation_folder},
    "limit": lambda i: {"signal": i.signal, **_SCAN},
    "injection_scan": lambda i: _SCAN,
    "load": lambda i: {"name_or_folder": "wide"},
    "explore": lambda i: {"atlas": i.atlas},
    "Atlas.add_columns": lambda i: {"columns": {"boost": i.table["pt"].to_numpy()}},
    "Atlas.add_embedding": lambda i: {"embedder": "euclidean16"},
    "Atlas.add_kinds": lambda i: {"overwrite": True},
    "Atlas.add_scores": lambda i: {"scores": i.score_file},
    "Atlas.column": lambda i: {"name": "mass"},
    "Atlas.combine": lambda i: {"detectors": ["mlp", "wide"]},
    "Atlas.copy": lambda i: {"path": i.new(".atlas")},
    "Atlas.excess": lambda i: _TWO,
    "Atlas.export": lambda i: {"path": i.new(".parquet")},
    "Atlas.hunt": lambda i: {"signal_region": REGION, "score": "mine"},
    "Atlas.open": lambda i: {"path": i.atlas_path},
    "Atlas.score": lambda i: {"detector": "wide"},
    "atlas.plot.distances": lambda i: {"sample": "QCD"},
    "atlas.plot.excess": lambda i: _TWO,
    "atlas.plot.figure": lambda i: {"plot": i.atlas.plot.map()},
    "atlas.plot.histogram2d": lambda i: {"x": "mass", "y": "tau21"},
    "atlas.plot.save": lambda i: {"plot": i.atlas.plot.map(), "path": i.new(".pdf")},
    "View.from_json": lambda i: {"content": jl.View().to_json()},
    "View.from_link": lambda i: {"text": jl.View().to_link()},
    "View.open": lambda i: {"source": i.saved(jl.View(), ".json")},
    "View.save": lambda i: {"path": i.new(".json")},
    "View.section": lambda i: {"kind": HistogramOptions},
    "View.selection_of": lambda i: {"region": None},
    "View.with_section": lambda i: {"section": HistogramOptions(log=True)},
    "Roc.threshold": lambda i: {"background_efficiency": 0.1},
    "Roc.working_point": lambda i: {"background_efficiency": 0.1},
    "Jets.pad": lambda i: {"values": i.particles[:, 0], "width": 64},
    "Jets.with_columns": lambda i: {"columns": i.jets.columns},
    "Embedder.load": lambda i: {"name_or_folder": "euclidean"},
    "Kinds.grid": lambda i: {"values": np.zeros(75)},
    "Card.open": lambda i: {"path": i.saved(i.card, ".json")},
    "Card.rank": lambda i: {"cards": [i.card, i.card]},
    "Card.save": lambda i: {"path": i.new(".pdf")},
    "JetFeatures.logarithms": lambda i: {"columns": ["mass"]},
    "JetFeatures.table": lambda i: {"columns": ["mass"]},
    "JetFeatures.points": lambda i: {"embedder": "euclidean"},
    "JetImage.array": lambda i: {"features": Features(i.jets[:10_000], None)},
    "Network.from_weaver": lambda i: {"onnx": f"{_WEAVER}.onnx", "preprocess": f"{_WEAVER}.json"},
    "Hunt.open": lambda i: {"path": i.saved(i.hunt, ".json")},
    "Hunt.save": lambda i: {"path": i.new(".pdf")},
    "InjectionScan.open": lambda i: {"folder": i.scan_folder},
    "BoostedDensity.marginal_score_samples": lambda i: {"values": i.X[:, 0]},
    "BoostedDensity.sample": lambda i: {"n_samples": i.n_events},
}
for _name, _shipped in _JET_DETECTORS.items():
    GIVEN[f"{_name}.load"] = lambda i, shipped=_shipped: {"folder": shipped}
    GIVEN[f"{_name}.fit"] = lambda i: {
        "jets": i.jets[:10_000],
        "is_signal": i.jets.columns["is_signal"][:10_000],
    }
for _name in _RESONANT:
    GIVEN[f"{_name}.fit"] = partial(_labels, _name)
    GIVEN[f"{_name}.score_samples"] = lambda i: {"m": i.m}
_LENGTHY = ("ANODE.", "CATHODE.", "NeuralCWoLa.")


def _required(function):
    parameters = inspect.signature(function).parameters.values()
    named = (each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL))
    return [each.name for each in named if each.default is each.empty and each.name != "self"]


def _prepare(name, find, inputs):
    function, given = find(inputs), GIVEN[name](inputs) if name in GIVEN else {}
    return partial(
        function,
        **{each: getattr(inputs, each) for each in _required(function) if each not in given},
        **given,
    )


def _method(owner, method, inputs):
    return getattr(OWNERS[owner][0](inputs, method), method)


def _every_call():
    """Its name, the function as its class or module has it, and its owner's name if it is a method."""
    for whole, thing in public().items():
        short = whole if whole == "atlas.plot" else whole.rpartition(".")[2]
        if inspect.isfunction(thing):
            yield short, thing, None
        for method, member in members(thing).items():
            if inspect.isroutine(member) and callable(getattr(thing, method)):
                yield f"{short}.{method}", getattr(thing, method), short


def jobs():
    for name, function, owner in _every_call():
        if owner is None:
            prepare = partial(_prepare, name, lambda _, function=function: function)
            yield Job(f"{name}()", prepare, _FUNCTION_PEERS.get(name, AUC))
        elif owner in OWNERS:
            method = name.rpartition(".")[2]
            is_of_jets = owner in ("Atlas", "atlas.plot") and method in _WITH_CONSTITUENTS
            prepare = partial(_prepare, name, partial(_method, owner, method))
            peer = FASTJET if is_of_jets else OWNERS[owner][1]
            yield Job(f"{name}()", prepare, peer, lengthy=name.startswith(_LENGTHY))


def missing():
    """The public calls that cannot be timed, and the entries that name none."""
    calls = {name: (function, owner) for name, function, owner in _every_call()}
    lacking = [f"{name} is gone" for name in GIVEN.keys() - calls.keys()]
    for name, (function, owner) in calls.items():
        unknown = [each for each in _required(function) if not hasattr(Inputs, each)]
        if owner and owner not in OWNERS:
            lacking.append(f"{name} needs its class in OWNERS")
        elif unknown and name not in GIVEN:
            lacking.append(f"{name} needs {', '.join(unknown)} in GIVEN")
    return lacking
