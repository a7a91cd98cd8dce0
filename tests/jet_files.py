"""One set of jets, and writers that put it in every format as that format's own tools do."""

import gzip
import warnings

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import uproot

from jetlens.jets.container import Jets

POLAR = ("pt", "eta", "phi")
CARTESIAN = ("px", "py", "pz", "energy")


def narrow_jets(n=12, most=20, seed=0):
    """Massless jets, of one and two particles among them. Jets 2i and 2i + 1 make an event, harder first."""
    random = np.random.default_rng(seed)
    counts = np.append([1, 2], random.integers(3, most + 1, n - 2))
    axis = np.repeat(np.append(3.1, random.uniform(-np.pi, np.pi, n // 2 - 1)), 2) + np.arange(n) % 2 * np.pi
    axis[2:4] = np.pi, 0  # across the seam of either convention for phi
    rows = []
    for jet, count in enumerate(counts):
        pt = random.dirichlet(np.ones(count)) * (900 - 300 * (jet % 2) + jet)
        eta, phi = random.uniform(-0.2, 0.2, (2, count))
        rows.append(np.column_stack([pt, eta + random.uniform(-1.5, 1.5), phi + axis[jet]]))
    index = np.arange(n)
    columns = pd.DataFrame({"event": 2**40 + index // 2, "jet": index % 2, "is_signal": index // 2 % 3 == 0})
    columns["weight"] = np.where(index // 2 == 1, -0.5, 1.0 + index // 2)
    return Jets.from_flat(np.concatenate(rows), counts, columns)


def flat(jets):
    """Every coordinate of every particle, shuffled within its jet."""
    jet = np.repeat(np.arange(len(jets)), jets.counts)
    pt, eta, phi, mass = jets.particles[np.lexsort((np.random.default_rng(1).random(len(jet)), jet))].T
    momenta = pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), mass)
    return dict(zip((*POLAR, "mass", *CARTESIAN), (pt, eta, phi, mass, *momenta), strict=True))


def jagged(jets, keys, prefix=""):
    return {prefix + key: ak.unflatten(flat(jets)[key].copy(), jets.counts) for key in keys}


def padded(jets, keys, width=25, fill=0.0):
    array = np.full((len(jets), width, len(keys)), fill)
    array[np.arange(width) < jets.counts[:, None]] = np.column_stack([flat(jets)[key] for key in keys])
    return array


def scalars(jets):
    return {name: values.to_numpy().copy() for name, values in jets.columns.items()}


def events(jets):
    return Jets.from_flat(jets.particles, jets.counts.reshape(-1, 2).sum(axis=1), jets.columns[::2])


def long_table(jets, keys=POLAR):
    rows = jets.columns.loc[np.repeat(jets.columns.index, jets.counts)].reset_index(drop=True)
    return rows.assign(**{key: flat(jets)[key] for key in keys})


def write_tree(path, branches, name="tree", **options):
    with uproot.recreate(path) as file:
        types = {key: ak.type(ak.Array(values)).content for key, values in branches.items()}
        file.mktree(name, types, **options).extend(branches)


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values)


def write_pandas(path, table, key="df", **options):
    with warnings.catch_warnings(action="ignore"):  # PyTables' remarks on names and speed
        table.to_hdf(path, key=key, **options)


def lhco(jets, path, label=True):
    table = pd.DataFrame(padded(events(jets), POLAR, 700).reshape(-1, 2100))
    if label:
        table[2100] = jets.columns["is_signal"].to_numpy(int)[::2]
    write_pandas(path, table, complib="blosc", complevel=5)


def _top_table(jets):
    names = [f"{key}_{i}" for i in range(200) for key in ("E", "PX", "PY", "PZ")]
    values = np.pad(padded(jets, ("energy", *CARTESIAN[:3]), 200).reshape(-1, 800), [(0, 0), (0, 4)])
    table = pd.DataFrame(values.astype("f4"), columns=[*names, "truthE", "truthPX", "truthPY", "truthPZ"])
    return table.assign(ttv=0, is_signal_new=jets.columns["is_signal"].astype(int)).set_axis(
        np.arange(len(jets))[::-1] * 7
    )


def top_without_names(jets, path):
    table = _top_table(jets)
    rows = np.zeros(len(jets), [("index", "i8"), ("values_block_0", "f4", 804), ("values_block_1", "i8", 2)])
    rows["values_block_0"], rows["values_block_1"] = table.iloc[:, :804], table.iloc[:, 804:]
    write_hdf5(path, **{"table/table": rows})


def _energyflow_array(jets):
    array = padded(jets, (*POLAR, "mass"))
    array[..., 2] %= 2 * np.pi
    array[..., 3] = np.where(array[..., 0] > 0, -211, 0)
    return array


def energyflow(jets, path):
    with path.open("wb") as file:
        np.savez_compressed(file, X=_energyflow_array(jets), y=jets.columns["is_signal"].to_numpy(float))


def save_npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


def _relative(jets):
    """Padded pT, eta and phi, each jet's (pT, eta, phi), and the particles' places relative to that."""
    pt, eta, phi = padded(jets, POLAR, 30).transpose(2, 0, 1)
    px, py, pz = padded(jets, CARTESIAN[:3]).sum(axis=1).T
    axis = np.column_stack([np.hypot(px, py), np.arcsinh(pz / np.hypot(px, py)), np.arctan2(py, px)])
    phirel = (phi - axis[:, 2:] + np.pi) % (2 * np.pi) - np.pi
    return pt, eta, phi, axis, (eta - axis[:, 1:2]) * (pt > 0), phirel * (pt > 0)


def jetnet(jets, path):
    pt, _, _, axis, etarel, phirel = _relative(jets)
    particles = np.stack([etarel, phirel, pt / axis[:, :1], pt > 0], axis=2).astype("f4")
    features = np.column_stack([axis[:, :2], np.zeros(len(jets)), jets.counts]).astype("f4")
    write_hdf5(path, particle_features=particles, jet_features=features)


def hls4ml(jets, path):
    pt, eta, phi, _, etarel, phirel = _relative(jets)
    particles, features = np.zeros((len(jets), 30, 16)), np.zeros((len(jets), 59))
    particles[..., [5, 7, 8, 10, 11]] = np.stack([pt, eta, etarel, phi, phirel], axis=2)
    features[np.arange(len(jets)), np.where(jets.columns["is_signal"], -2, -6)] = 1
    write_hdf5(path, jetConstituentList=particles, jets=features, particleFeatureNames=[b"name"] * 17)


def _jetclass_particles(jets):
    return {key: ak.values_astype(values, "f4") for key, values in jagged(jets, CARTESIAN, "part_").items()}


def jetclass_1(jets, path):
    signal = jets.columns["is_signal"].to_numpy()
    write_tree(path, _jetclass_particles(jets) | {"label_QCD": 1.0 * ~signal, "label_Hbb": signal})


def jetclass_2(jets, path):
    label = np.where(jets.columns["is_signal"], 160, 161)
    ak.to_parquet(ak.Array(_jetclass_particles(jets) | {"jet_label": label}), path, extensionarray=False)


def nanoaod(jets, path, version_15=False, change=lambda branches: None):
    """Candidates are in the reverse order of their links, and in PFNano are halved by their weights."""
    table, index = ("PFCand", "pfCandIdx") if version_15 else ("PFCands", "pFCandsIdx")
    per_event, values = events(jets).counts, flat(jets)
    scale = {"pt": 1 if version_15 else 2}
    branches = {
        f"{table}_{key}": ak.unflatten(values[key] * scale.get(key, 1), per_event)[:, ::-1]
        for key in (*POLAR, "mass")
    }
    if not version_15:
        branches["PFCands_puppiWeight"] = ak.full_like(branches["PFCands_pt"], 0.5)
    link = np.repeat(jets.columns["jet"].to_numpy(), jets.counts)
    branches[f"FatJet{table}_jetIdx"] = ak.unflatten(link, per_event)
    branches[f"FatJet{table}_{index}"] = ak.local_index(branches[f"{table}_pt"])[:, ::-1]
    branches["FatJet_pt"] = ak.unflatten(_relative(jets)[3][:, 0], 2)
    branches["FatJet_tagger"] = ak.unflatten(np.arange(len(jets)) / 10, 2)
    per_event = scalars(events(jets))
    ones = np.ones(len(jets) // 2, "u4")
    branches |= {"event": per_event["event"].astype("u8"), "genWeight": per_event["weight"]}
    branches |= {"run": ones, "luminosityBlock": ones}
    change(branches)
    write_tree(path, {key: ak.from_regular(v, axis=None) for key, v in branches.items()}, "Events")


def hepmc(jets, path, version="hepmc3", mev=False):
    import pyhepmc

    whole = events(jets)
    momenta = np.column_stack([flat(whole)[key] for key in CARTESIAN]) * (1000 if mev else 1)
    with pyhepmc.open(str(path), "w", format=version) as file:
        for row, rows in enumerate(np.split(momenta, whole.offsets[1:-1])):
            event = pyhepmc.GenEvent(pyhepmc.Units.MEV if mev else pyhepmc.Units.GEV, pyhepmc.Units.MM)
            event.event_number, event.weights = row, [whole.columns["weight"][row]]
            vertex = pyhepmc.GenVertex()
            vertex.add_particle_in(pyhepmc.GenParticle((0, 0, 6500, 6500), 2212, 4))
            for momentum in rows:
                vertex.add_particle_out(pyhepmc.GenParticle(momentum, 22, 1))
            vertex.add_particle_out(pyhepmc.GenParticle(rows[0], -14, 1))
            vertex.add_particle_out(pyhepmc.GenParticle(rows[0], 111, 2))
            event.add_vertex(vertex)
            file.write(event)


def hepmc_gzip(jets, path):
    hepmc(jets, path, mev=True)
    path.write_bytes(gzip.compress(path.read_bytes(), mtime=0))


def fastjet_text(jets, path):
    whole = events(jets)
    with path.open("w") as file:
        for rows in np.split(np.column_stack([flat(whole)[key] for key in CARTESIAN]), whole.offsets[1:-1]):
            np.savetxt(file, rows, footer="END", comments="#")


def simulation_shard(jets, path):
    particles = jagged(jets, (*POLAR, "mass"), "part_")
    columns = {key: pa.array(values.tolist(), pa.list_(pa.float32())) for key, values in particles.items()}
    pq.write_table(pa.table(columns | scalars(jets)), path, row_group_size=7)


def _records(jets, keys=POLAR):
    return ak.Array({"particles": ak.zip(jagged(jets, keys)), **scalars(jets)})


def rntuple(jets, path):
    with uproot.recreate(path) as file:
        file.mkrntuple("jets", _records(jets, CARTESIAN))


def jets_within_events(jets, path):
    lists = {key: ak.from_regular(ak.unflatten(v, 2)) for key, v in jagged(jets, POLAR, "const_").items()}
    columns = {key: values for key, values in scalars(events(jets)).items() if key != "jet"}
    ak.to_parquet(ak.Array(lists | columns), path)


def hdf5_variable_length(jets, path):
    with h5py.File(path, "w") as file:
        for key, values in jagged(jets, POLAR).items():
            column = file.create_dataset(f"jets/{key}", len(jets), h5py.vlen_dtype("f8"))
            for row, particles in enumerate(values):
                column[row] = particles.to_numpy()
        for key, values in scalars(jets).items():
            file[f"jets/{key}"] = values


def hdf5_compound(jets, path):
    compound = padded(jets, POLAR, fill=np.nan).astype(">f4").view([(key, ">f4") for key in POLAR])[..., 0]
    write_hdf5(path, constituents=compound, **scalars(jets))


def npz_mapped(jets, path):
    with path.open("wb") as file:
        array = np.asfortranarray(padded(jets, ("energy", *CARTESIAN[:3]), fill=-999.0))
        np.savez(file, p4=array, **scalars(jets))


def spreadsheet(jets, path):
    table = long_table(jets, CARTESIAN).rename(columns={"energy": "E"}).rename(columns=str.upper)
    text = table.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    path.write_bytes(f"My jets;;\r\n\r\n{text};;;\r\n".encode("utf-8-sig"))


def _renamed(jets, keys):
    return {f"c_{key}": values for key, values in (jagged(jets, keys) | scalars(jets)).items()}


def _map(keys):
    return {"columns": {key: f"c_{key}" for key in (*keys, "event", "jet", "weight", "is_signal")}}


ALL = "event weight is_signal"
P4 = {"E": "p4[0]", "px": "p4[1]", "py": "p4[2]", "pz": "p4[3]"}

# name: (writer, the format as it should be recognised, the columns that the format can hold, read options)
FORMATS = {
    "lhco": (lhco, "LHCO raw", "is_signal", {}),
    "lhco black box": (lambda j, p: lhco(j, p, label=False), "LHCO raw", "", {}),
    "top table": (
        lambda j, p: write_pandas(p, _top_table(j), "table", format="table"),
        "top tagging",
        "is_signal",
        {},
    ),
    "top fixed": (lambda j, p: write_pandas(p, _top_table(j)), "top tagging", "is_signal", {}),
    "top parquet": (lambda j, p: _top_table(j).to_parquet(p), "top tagging", "is_signal", {}),
    "top without names": (top_without_names, "top tagging", "is_signal", {}),
    "energyflow": (energyflow, "EnergyFlow", "is_signal", {}),
    "energyflow npy": (lambda j, p: save_npy(p, _energyflow_array(j)), "EnergyFlow", "", {}),
    "jetnet": (jetnet, "JetNet", "", {}),
    "hls4ml": (hls4ml, "hls4ml", "is_signal", {}),
    "jetclass 1": (jetclass_1, "JetClass I", "is_signal", {}),
    "jetclass 2": (jetclass_2, "JetClass II", "is_signal", {}),
    "pfnano": (nanoaod, "NanoAOD", "event weight", {}),
    "nanoaod 15": (lambda j, p: nanoaod(j, p, version_15=True), "NanoAOD", "event weight", {}),
    "hepmc 3": (hepmc, "HepMC 3", "weight", {}),
    "hepmc 2": (lambda j, p: hepmc(j, p, "hepmc2"), "HepMC 2", "weight", {}),
    "hepmc gzip mev": (hepmc_gzip, "HepMC 3", "weight", {}),
    "fastjet": (fastjet_text, "FastJet text", "", {}),
    "simulation shard": (simulation_shard, "Parquet", ALL, {}),
    "parquet records": (lambda j, p: ak.to_parquet(_records(j), p), "Parquet", ALL, {}),
    "parquet events": (jets_within_events, "Parquet", ALL, {}),
    "parquet long": (lambda j, p: long_table(j).to_parquet(p), "long-form Parquet", ALL, {}),
    "ttree": (lambda j, p: write_tree(p, _renamed(j, POLAR), "my_jets"), "ROOT", ALL, _map(POLAR)),
    "ttree momenta": (lambda j, p: write_tree(p, _renamed(j, CARTESIAN)), "ROOT", ALL, _map(CARTESIAN)),
    "ttree events": (
        lambda j, p: write_tree(p, jagged(events(j), POLAR) | scalars(events(j))),
        "ROOT",
        ALL,
        {"cluster": True},
    ),
    "rntuple": (rntuple, "ROOT", ALL, {}),
    "hdf5 variable length": (hdf5_variable_length, "HDF5", ALL, {}),
    "hdf5 compound": (hdf5_compound, "HDF5", ALL, {}),
    "npy": (lambda j, p: save_npy(p, padded(j, POLAR)), "NumPy", "", {}),
    "npy mev": (
        lambda j, p: save_npy(p, padded(j, CARTESIAN) * 1000),
        "NumPy",
        "",
        {"units": "MeV", "columns": {"px": 0, "py": 1, "pz": 2, "e": 3}},
    ),
    "npz": (npz_mapped, "NumPy", ALL, {"columns": P4}),
    "csv": (lambda j, p: long_table(j).to_csv(p, index=False), "long-form CSV", ALL, {}),
    "csv spreadsheet": (spreadsheet, "long-form CSV", ALL, {}),
}
