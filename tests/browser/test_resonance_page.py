import pytest

pytestmark = pytest.mark.slow


def test_the_page_follows_its_controls_and_the_threshold(dashboard):
    dashboard.open("dijets", detector="cwola")
    dashboard.click("Resonance")
    noisy, spectrum = dashboard.text("methods"), dashboard.text("spectrum-key")
    assert "CWoLa, screened trees" in noisy

    dashboard.click("0", within="noise")
    assert dashboard.text("methods") != noisy
    assert "cwola_noise16 " in spectrum and "cwola_noise16 " not in dashboard.text("spectrum-key")
    spectrum = dashboard.text("spectrum-key")
    assert dashboard.state().sections["resonance"] == {"noise": 0}

    dashboard.click("Log-shifted")
    assert "TreeANODE, decorrelated" in dashboard.text("methods")
    assert "for the plain features only" in dashboard.text("spectrum-key")
    dashboard.click("Plain")

    dashboard.type("value", 0.01)
    assert dashboard.text("spectrum-key") != spectrum
    assert "Wprime" in dashboard.text("spectrum-key")


@pytest.mark.parametrize(("atlas", "part"), [("dijets", "The shipped study"), ("jets", "Two samples")])
def test_a_small_window_scrolls_and_squeezes_nothing(dashboard, served, atlas, part):
    dashboard.page.set_viewport_size({"width": 1280, "height": 720})
    dashboard.open(atlas, page="resonance")
    dashboard.click(part)
    assert dashboard.overlaps() == []
    frames = dashboard.frames()
    assert len(frames) == 4
    assert min(height for name, (_, height) in frames.items() if name != "excess-ratio") > 110
    if part == "Two samples":
        assert frames["excess-kinds"][0] > 11 * 22  # so that the numbers of neighbouring kinds stay apart
        script = """[...Bokeh.index.query(view => view.model.name === "excess-kinds")][0].model.renderers
            .find(({glyph}) => glyph.type === "Text").data_source.data.text"""
        numbers = dashboard.page.evaluate(f"Array.from({script})")
        table = served[atlas].excess(dashboard.state(), by="kind")
        assert max(map(len, numbers)) == 4
        expected = sorted(z for z in table["global"] if abs(z) >= 3)
        assert sorted(map(float, numbers)) == pytest.approx(expected, rel=0.05)
