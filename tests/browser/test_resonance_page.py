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

    dashboard.type("value", 0.01)
    assert dashboard.text("spectrum-key") != spectrum
    assert "Wprime" in dashboard.text("spectrum-key")
