"""HepMC's weights, FastJet's further columns, and Les Houches files."""

import gzip

import numpy as np
import pyhepmc
import pytest

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.containers.opening import opened
from jetlens.io.read import read
from jetlens.io.tables import read_table

MOMENTA = [(300.0, 10.0, 0.0, 300.2), (100.0, -10.0, 5.0, 100.7)]


def write_hepmc(path, names, weights, version="hepmc3"):
    run, event, vertex = pyhepmc.GenRunInfo(), pyhepmc.GenEvent(), pyhepmc.GenVertex()
    run.weight_names = names
    vertex.add_particle_in(pyhepmc.GenParticle((0, 0, 6500, 6500), 2212, 4))
    for momentum, pdg_id in zip([*MOMENTA, MOMENTA[0]], (-211, 22, 12), strict=True):
        vertex.add_particle_out(pyhepmc.GenParticle(momentum, pdg_id, 1))
    event.add_vertex(vertex)
    event.run_info, event.weights = run, weights
    with pyhepmc.open(str(path), "w", format=version) as file:
        file.write(event)


@pytest.mark.parametrize("version", ["hepmc2", "hepmc3"])
@pytest.mark.parametrize("nominal", ["Default", "NOMINAL", "Weight", "0", "MUR=1.0_MUF=1.0"])
def test_the_nominal_weight_is_chosen_by_name(tmp_path, nominal, version):
    write_hepmc(
        tmp_path / "events", ["MUR=0.5 MUF=1.0", nominal, "WeightNormalisation"], [9, 2.5, 7], version
    )
    assert read(tmp_path / "events").columns["weight"].tolist() == [2.5]


def test_weights_with_no_nominal_name_draw_a_warning(tmp_path):
    write_hepmc(tmp_path / "events", ["up", "down"], [9, 2.5])
    with pytest.warns(JetlensWarning, match=r"none is named as the nominal one \(up, down\)"):
        assert read(tmp_path / "events").columns["weight"].tolist() == [9]
    with opened(tmp_path / "events") as file:
        assert file.read(["pdgid"], 0, 1)["pdgid"].tolist() == [[-211, 22]]


@pytest.mark.parametrize("further", [{"pdgid": [-211, 22]}, {"pdgid": [-211, 22], "charge": [-1, 0]}])
def test_fastjet_text_with_ids_and_charges(tmp_path, further):
    np.savetxt(tmp_path / "events", np.column_stack([MOMENTA, *further.values()]), footer="END", comments="#")
    assert read(tmp_path / "events").counts.tolist() == [2]
    with opened(tmp_path / "events") as file:
        assert {name: values[0].tolist() for name, values in file.read(further, 0, 1).items()} == further


@pytest.mark.parametrize("reader", [read, read_table])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_les_houches_file_must_be_showered(tmp_path, reader, pack):
    text = b'<?xml version="1.0"?>\n<LesHouchesEvents version="3.0">\n<init>\n2212 2212 6500 6500\n</init>\n'
    (tmp_path / "events").write_bytes(pack(text))
    with pytest.raises(JetlensError, match=r"partons .* must be showered"):
        reader(tmp_path / "events")
