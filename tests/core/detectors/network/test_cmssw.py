"""CMSSW's variables and its scouting ParticleNet, against what CMSSW itself has written to a PFNano file."""

import json

import awkward as ak
import numpy as np
import onnxruntime
import pytest
import uproot
import vector
from numpy.testing import assert_allclose

import jetlens as jl
from jetlens.detectors import Network

pytestmark = pytest.mark.filterwarnings("ignore::jetlens.JetlensWarning")

COLUMNS = {"hits": "PFCands_lostInnerHits", "chi2": "PFCands_trkChi2", "trkq": "PFCands_trkQuality"}
FILL = {
    "pfcand_lostInnerHits": "hits",
    "pfcand_normchi2": lambda f: np.maximum(f["chi2"], 0),
    "pfcand_quality": "trkq",
}


@pytest.fixture(scope="module")
def file(public_data):
    return public_data / "nanoaod" / "pfnano.root"


@pytest.fixture(scope="module")
def model(public_data):
    return [public_data / "models" / f"cms_scouting_particlenet.{kind}" for kind in ("onnx", "json")]


@pytest.fixture(scope="module")
def jets(file):
    return jl.read(file, columns=COLUMNS)


@pytest.fixture(scope="module")
def variables(file):
    """For each jet, its variables straight from the file's branches, in CMS's own units and order."""
    with uproot.open(file) as opened:
        events = opened["Events"].arrays(filter_name=["PFCands_*", "FatJetPFCands_*", "nFatJet"])
    found = []
    for event in events:
        branches = {name: ak.to_numpy(event[name]) for name in event.fields if name != "nFatJet"}
        for jet in range(event["nFatJet"]):
            links = np.flatnonzero(branches["FatJetPFCands_jetIdx"] == jet)
            links = links[branches["PFCands_puppiWeight"][branches["FatJetPFCands_pFCandsIdx"][links]] > 0]
            rows = branches["FatJetPFCands_pFCandsIdx"][links]
            c = {name[8:]: values[rows] for name, values in branches.items() if name.startswith("PFCands")}
            if not len(rows):
                continue
            p = vector.array({name: c[name].astype(float) for name in ("pt", "eta", "phi", "mass")})
            axis, track = (p * c["puppiWeight"]).sum(), c["d0Err"] > 0
            values = {
                "pt_log_nopuppi": np.log(p.pt),
                "e_log_nopuppi": np.log(p.E),
                "pt_log": np.log(p.pt * c["puppiWeight"]),
                "erel_log": np.log(p.E * c["puppiWeight"] / axis.E),
                "puppiw": c["puppiWeight"],
                "etarel": np.sign(axis.eta) * p.deltaeta(axis),
                "phirel": p.deltaphi(axis),
                "deltaR": p.deltaR(axis),
                "abseta": np.abs(p.eta),
                "charge": c["charge"],
                "isGamma": c["pdgId"] == 22,
                "isChargedHad": np.abs(c["pdgId"]) == 211,
                "dxy": track * c["d0"],
                "dz": track * c["dz"],
                "dxysig": track * c["d0"] / c["d0Err"],
                "dzsig": track * c["dz"] / c["dzErr"],
                "mask": np.ones(len(rows)),
                "lostInnerHits": c["lostInnerHits"],
                "normchi2": np.maximum(c["trkChi2"], 0),
                "quality": c["trkQuality"],
            }
            for name in ("btagEtaRel", "btagPtRatio", "btagPParRatio"):
                values[name] = branches[f"FatJetPFCands_{name}"][links]
            order = np.lexsort((p.eta, -p.pt))
            found.append({f"pfcand_{name}": each[order].astype(float) for name, each in values.items()})
    return found


def test_variables_have_cmss_units_and_signs(jets, variables):
    names = list(variables[0])
    given = Network(np.sum, {"x": names}, 300, fill=FILL, order="unweighted_pt").arrays(jets)["x"]
    assert len(given) == len(variables)
    ours, theirs = [], []
    for values, expected, count in zip(given, variables, jets.counts, strict=True):
        assert_allclose(values[:count, 0], expected[names[0]], atol=1e-5)
        table = np.column_stack(list(expected.values()))
        by_direction = names.index("pfcand_phirel")
        ours.append(values[:count][values[:count, by_direction].argsort()])
        theirs.append(table[table[:, by_direction].argsort()])
    for name, found, expected in zip(names, np.concatenate(ours).T, np.concatenate(theirs).T, strict=True):
        if "btag" in name:  # CMSSW takes these from the track, and stores ten bits of them.
            assert ((found == 0) == (expected == 0)).all(), name
            assert np.isclose(found, expected, rtol=0.02, atol=1e-3).mean() > 0.97, name
        else:
            assert_allclose(found, expected, rtol=1e-4, atol=1e-5, err_msg=name)


def test_the_scouting_particlenet_scores_as_cmssw_would_feed_it(jets, variables, model):
    described, session = json.loads(model[1].read_text()), onnxruntime.InferenceSession(model[0])
    expected = []
    for jet in variables:
        inputs = {}
        for name in described["input_names"]:
            rows = []
            for variable in described[name]["var_names"]:
                info = described[name]["var_infos"][variable]
                values = (jet[variable][:100] - info["median"]) * info["norm_factor"]
                values = np.clip(values, info["lower_bound"], info["upper_bound"])
                rows.append(np.pad(values, (0, max(17 - len(values), 0))))
            inputs[name] = np.array([rows], np.float32)
        expected.append(1 - session.run(None, inputs)[0][0, 0])
    difference = np.abs(Network.from_weaver(*model, fill=FILL).score_samples(jets) - expected)
    assert np.std(expected) > 0.1 and np.median(difference) < 1e-3 and difference.max() < 0.02


def test_the_command_line_lists_what_is_missing_and_records_what_is_filled(jets, model, tmp_path, run_cli):
    atlas = jl.build(jets, tmp_path / "a", ["euclidean"], [])
    described = json.loads(model[1].read_text())
    names = described.pop("output_names")
    (tmp_path / "nameless.json").write_text(json.dumps(described))
    command = ["score", atlas.path, "--onnx", model[0], "--preprocess", tmp_path / "nameless.json"]
    status, _, error = run_cli(*command)
    assert status == 1 and "3 variables that these jets lack: " + ", ".join(FILL) in error
    fill = ["--fill", "pfcand_lostInnerHits=hits", "--fill", "pfcand_normchi2=1,pfcand_q*=5"]
    assert "score_each_0, score_each_1" in run_cli(*command, *fill, "--name", "each")[1]
    printed = run_cli(*command, *fill, "--name", "any", "--class-names", ",".join(names))[1]
    assert "pfcand_quality (constant 5)" in printed
    atlas.reload()
    assert_allclose(atlas.column("score_any"), 1 - atlas.column("score_each_0"), atol=1e-6)
    assert atlas.manifest["detectors"]["any"]["filled"]["pfcand_lostInnerHits"] == "feature hits"
