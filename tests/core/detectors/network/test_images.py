"""Jet images, against NumPy's histograms and against the images and scores that CMS's code has stored."""

import h5py
import numpy as np
import pytest
import vector
from numpy.testing import assert_allclose
from particle_networks import jets_with_fields
from published_networks import cms_autoencoder

import jetlens as jl
from jetlens.detectors import JetImage, Network, Reconstruction

JETS = jets_with_fields(12, particles=200)


def images(jets=JETS, channels_first=False, **options):
    return Network(np.sum, {"x": JetImage(**options)}, channels_first=channels_first).arrays(jets)["x"]


@pytest.mark.parametrize("centre", ["centroid", "axis", "hardest"])
@pytest.mark.parametrize(("origin", "low"), [("pixel", -0.27), ("middle", -0.24)])
def test_an_image_is_the_histogram_of_pt_about_its_centre(centre, origin, low):
    found = images(pixels=8, width=0.48, centre=centre, origin=origin)
    assert JETS.counts.max() > 128
    for row in range(len(JETS)):
        p = vector.array(dict(zip(("pt", "eta", "phi", "mass"), JETS.constituents(row).T, strict=True)))
        reference = p[0] if centre == "hardest" else p.sum()
        offsets = np.array([p.deltaphi(reference), p.deltaeta(reference)])
        if centre == "centroid":
            offsets -= np.average(offsets, axis=1, weights=p.pt, keepdims=True)
        expected = np.histogram2d(*offsets, 8, [[low, low + 0.48]] * 2, weights=p.pt)[0]
        assert_allclose(found[row, :, :, 0], expected / expected.sum(), atol=1e-9)


def test_axes_channels_and_normalisation():
    plain = images()
    assert plain.shape == (12, 32, 32, 1)
    assert_allclose(images(axes="eta_phi"), plain.swapaxes(1, 2))
    kinds = ["charged_hadron", "electron", "muon", "photon", "neutral_hadron"]
    by_type = images(channels=kinds, channels_first=True)
    by_charge = images(channels=["charged", "neutral"])
    assert_allclose(by_type.sum(axis=1), plain[..., 0], atol=1e-12)
    assert_allclose(by_type[:, :3].sum(axis=1), by_charge[..., 0], atol=1e-12)
    photons = JETS.pad(JETS.particles[:, 0] * (JETS.fields["type"] == 22)).sum(axis=1)
    assert_allclose(images(width=20, channels="photon", normalise=False).sum(axis=(1, 2, 3)), photons)
    with pytest.raises(jl.JetlensError, match="needs each particle's charge"):
        images(JETS.with_fields(None), channels="charged")


def test_rotation_and_mirroring_undo_those_of_the_jet():
    pt, points = np.array([50, 30, 15, 5]), np.array([0, 0.11 + 0.02j, 0.37 - 0.03j, 0.1 + 0.26j])
    turned = [each * np.exp(1j * angle) for each in (points, points.conj()) for angle in (0, 1, 2.5, 4)]
    jets = jl.Jets.from_padded([np.c_[pt, each.real, each.imag + np.pi] for each in turned])
    rotated, flipped = images(jets, rotate=True)[..., 0], images(jets, rotate=True, flip=True)[..., 0]
    assert_allclose(rotated[:4], rotated[[0] * 4])
    assert not np.allclose(rotated[0], rotated[4])
    assert_allclose(flipped, flipped[[0] * 8])
    phi, eta = np.argwhere(np.isclose(rotated[0], 0.15))[0] - 16
    assert eta > 5 and abs(phi) <= 1


def test_every_pixel_counts_in_the_error_of_an_image():
    network = Network(lambda x: np.zeros((len(x), 32, 32)), {"x": JetImage()}, 32, score=Reconstruction())
    short = JETS.truncated(5)
    assert_allclose(network.score_samples(short), (images(short) ** 2).mean(axis=(1, 2, 3)))


@pytest.mark.parametrize(
    "options", [{"pixels": 0}, {"width": -1}, {"centre": "mean"}, {"channels": ["pion"]}]
)
def test_impossible_images_are_refused(options):
    with pytest.raises(jl.JetlensError, match="An image"):
        JetImage(**options)


def test_cmss_autoencoder_gives_its_stored_scores_from_the_particles(public_data):
    path = public_data / "case" / "test_input_QCD.h5"
    jets = jl.read(path)[:600]
    with h5py.File(path) as file:
        stored = np.stack([file["ae_loss1"][:300], file["ae_loss2"][:300]], axis=1).ravel()
    scores = cms_autoencoder(public_data / "models" / "cms_autoencoder.h5").score_samples(jets)
    assert np.mean(np.abs(scores / stored - 1) < 0.01) >= 0.99


@pytest.mark.parametrize("name", ["probes", "probes-500"])
def test_the_probes_hold_the_scores_of_cmss_autoencoder(public_data, name):
    probes, network = jl.Atlas.open(name), cms_autoencoder(public_data / "models" / "cms_autoencoder.h5")
    rows = np.arange(0, len(probes), 500)
    scores = network.score_samples(probes.jets(rows, probes.observables))
    np.testing.assert_allclose(probes.column("score_cms_autoencoder")[rows], scores, rtol=1e-3)
