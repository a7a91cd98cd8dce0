"""`atlas.plot`: the objects, what they hold, and their figures on paper."""

from concurrent.futures import ThreadPoolExecutor

import holoviews as hv
import matplotlib as mpl
import numpy as np
import pytest
from bokeh.models import GlyphRenderer
from brute_force import atlas_of
from matplotlib import pyplot
from matplotlib.text import Text
from sklearn.metrics import roc_auc_score
from synthetic import from_table, synthetic_jets, synthetic_table

import jetlens as jl
from jetlens import queries as q
from jetlens.plot import palette, style

NAME = r"_$\broken{$"
LEFT = [(-0.3, -0.2), (0.05, -0.2), (0.05, 0.2), (-0.3, 0.2)]


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    table = synthetic_table(5000, n_detectors=2, weighted=True)
    table = table.rename(columns={"score_mlp": f"score_{NAME}", "pt": NAME})
    table["sample"] = table["sample"].cat.rename_categories({"2p170": NAME})
    return atlas_of(table, tmp_path_factory.mktemp("plots") / "a")


@pytest.fixture(scope="module")
def with_jets(tmp_path_factory):
    plain = synthetic_jets(30)
    types = np.resize([211, 211, 22, 130], len(plain.particles))
    fields = {"type": types, "charge": np.resize([1, -1, 0, 0], len(types))}
    jets, maps = (
        jl.Jets(plain.particles, plain.offsets, fields=fields),
        {"map": ("euclidean_x", "euclidean_y")},
    )
    return from_table(synthetic_table(30), tmp_path_factory.mktemp("jets") / "a", maps, jets=jets)


def parts(plot, kind):
    return plot.traverse(lambda each: each, [kind])


def labelled(plot):
    return {each.label: each for each in parts(plot, hv.Element) if each.label}


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def test_the_curves_of_all_jets_and_of_a_region_have_scikit_learns_areas(atlas):
    curves = labelled(atlas.plot.roc(detectors="autoencoder", polygon=LEFT))
    table = atlas.to_pandas()
    for start, jets in (("autoencoder (", table), ("autoencoder in Polygon (", table[atlas.select(LEFT)])):
        (curve,) = (each for label, each in curves.items() if label.startswith(start))
        auc = roc_auc_score(jets["is_signal"], jets["score_autoencoder"], sample_weight=jets["weight"])
        assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(auc, abs=1e-3)
        assert float(curve.label[-6:-1]) == pytest.approx(auc, abs=2e-3)


def test_a_region_has_its_own_random_baseline(atlas):
    plot = atlas.plot.area_roc(polygon=LEFT, bins=16)
    whole, region = (label[-6:-1] for label in labelled(plot) if label.startswith("random"))
    assert whole == f"{atlas.leaderboard(bins=16)['area_auc_random'].iloc[0]:.3f}"
    assert region == f"{atlas.leaderboard(bins=16, polygon=LEFT)['area_auc_random'].iloc[0]:.3f}" != whole


def test_a_histogram_of_a_saved_view_is_numpys(atlas, tmp_path):
    atlas.view(polygon=LEFT, where="tau21 < 0.6").save(tmp_path / "view.json")
    (rest,) = parts(atlas.plot.histogram("mass", tmp_path / "view.json", unit_area=False), hv.Histogram)
    jets = atlas.to_pandas()[~atlas.select(LEFT)].query("tau21 < 0.6")
    edges = rest.edges
    expected = np.histogram(jets["mass"].clip(edges[0], edges[-1]), edges, weights=jets["weight"])[0]
    np.testing.assert_allclose(rest["y"], expected, rtol=1e-5, atol=1e-9)


def test_the_map_is_shaded_again_for_each_zoom_at_equal_aspect(atlas):
    plot = atlas.plot.map(embedding="poincare", colour_by="mass")
    assert any(np.allclose(np.hypot(*path.array().T), 1) for path in parts(plot[()], hv.Curve))
    figure = hv.render(plot * hv.Points([(0, 0)]))
    assert figure.frame_width == figure.frame_height
    assert figure.x_range.end - figure.x_range.start == pytest.approx(
        figure.y_range.end - figure.y_range.start
    )
    plot.event(x_range=(0.1, 0.3), y_range=(-0.1, 0.1))
    (pixels,) = parts(plot[()], hv.RGB)
    assert pixels.bounds.lbrt() == pytest.approx((0.1, -0.1, 0.3, 0.1))
    assert atlas.plot.figure(plot).axes[0].get_xlim() == pytest.approx((0.1, 0.3))


def test_a_jet_shows_the_type_and_charge_of_each_particle(with_jets):
    jet = with_jets.jets(3)
    drawn = [each for each in parts(with_jets.plot.jet(3), hv.Points) if "charge" in each.vdims]
    found = sorted(row for each in drawn for row in zip(each["pT [GeV]"], each["charge"], strict=True))
    assert found == sorted(zip(jet.particles[:, 0], jet.fields["charge"], strict=True))
    looks = {(each["type"][0], each.opts.get().kwargs["marker"]) for each in drawn}
    assert looks >= {
        ("charged hadron", "triangle"),
        ("charged hadron", "inverted_triangle"),
        ("photon", "circle"),
    }


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *((name, ()) for name in ("coverage", "pair", "scores", "efficiencies", "sculpting", "spectrum")),
        ("sic", ()),
        ("histogram2d", ("mass", "tau21")),
        ("lund", ()),
        *(
            ("jet", (0,)),
            ("transport", (0, 1)),
            ("mean_jet", ()),
            ("distortion", ()),
            ("distances", ("QCD",)),
        ),
    ],
)
def test_each_plot_draws_in_both_back_ends(atlas, with_jets, method, arguments):
    of_jets = arguments or method in ("mean_jet", "distortion", "lund")
    plot = getattr((with_jets if of_jets else atlas).plot, method)(*arguments)
    assert list(hv.render(plot, backend="bokeh").select({"type": GlyphRenderer}))
    axes = atlas.plot.figure(plot).axes[0]
    assert axes.has_data()
    assert axes.xaxis.get_tick_params()["direction"] == "in"


def test_figures_draw_on_threads_with_names_as_text_and_no_global_state(atlas):
    atlas.plot.roc(), mpl.get_backend()  # what is loaded on first use would count as a change
    settings = dict(mpl.rcParams.copy())
    jobs = {
        "png": lambda: atlas.plot.map(polygon=LEFT, detector=NAME),
        "pdf": lambda: atlas.plot.roc(rejection=True) + atlas.plot.area_roc(),
        "svg": lambda: atlas.plot.histogram(NAME, polygon=LEFT, passing=True, log=True, ratio=True),
    }

    def draw(file_format):
        figure = atlas.plot.figure(jobs[file_format]())
        assert any(text.startswith(NAME) for text in texts(figure))
        return style.render(figure, file_format)[:4]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(draw, jobs)) == [b"\x89PNG", b"%PDF", b"<?xm"]
    assert dict(mpl.rcParams.copy()) == settings
    assert not pyplot.get_fignums()


def test_an_empty_selection_is_explained(atlas):
    plot, nothing = atlas.plot, {"brushes": [q.Brush("mass", 1e9)]}
    for shown in (
        plot.histogram("mass", log=True, **nothing),
        plot.pair(**nothing),
        plot.efficiencies(**nothing),
    ):
        assert "No jets are selected." in texts(plot.figure(shown))


def test_mistakes_are_named_and_lose_no_file(atlas, tmp_path):
    (tmp_path / "kept.png").write_text("mine")
    for call, message in (
        (lambda: atlas.plot.histogram("mas"), "mass"),
        (lambda: atlas.plot.map(colour_by="nothing"), "nothing"),
        (lambda: atlas.plot.pair(show="both"), "coverage"),
        (lambda: atlas.plot.jet(0), "no constituents"),
        (lambda: atlas.plot.save(None, tmp_path / "a.gif"), "pdf, svg, png"),
        (lambda: atlas.plot.save(None, tmp_path / "kept.png"), "exists"),
    ):
        with pytest.raises(jl.JetlensError, match=message):
            call()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_every_colour_stands_out_in_both_themes():
    def luminance(colour):
        return (palette.rgb(colour) / 255) ** 2.2 @ (0.2126, 0.7152, 0.0722) + 0.05

    many = palette.detector_colours([str(n) for n in range(40)]).values()
    assert len(set(many)) == 40
    for colour in (*many, *palette.SAMPLES, *palette.REGIONS, *palette.PARTICLES.values()):
        assert luminance(palette.LIGHT.surface) / luminance(colour) > 1.8, colour
        assert luminance(colour) / luminance(palette.DARK.surface) > 2.5, colour
