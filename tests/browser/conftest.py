"""The servers and the browser that the browser tests share.

`dashboard` is a tab on the shipped atlases. For small atlases of its own, a test module lists them as
`ATLASES = {"name": make}`, where `make(folder)` writes an atlas there, and takes `tab` and `atlases`.
One server holds those of every module, so their names must differ.
"""

from contextlib import ExitStack
from pathlib import Path

import pytest
from dashboards import Dashboard, chromium
from playwright.sync_api import Error, expect
from servers import PATIENCE_SECONDS, jupyter_lab, serve
from synthetic import synthetic_atlas

import jetlens_pretrained as pretrained
from jetlens.atlas import Atlas

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep these tests in one process, so that one server starts and compiles its kernels."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The atlases on the shared server, by name."""
    folder = tmp_path_factory.mktemp("served")
    atlases = [synthetic_atlas(folder / "synthetic.atlas", 20_000, weighted=True, constituents=True)]
    atlases += map(Atlas.open, pretrained.names(pretrained.ATLASES))
    return {atlas.name: atlas for atlas in atlases}


@pytest.fixture(scope="session")
def server(browser, served):
    with serve(*(atlas.path for atlas in served.values())) as running:
        yield running


@pytest.fixture(scope="session")
def browser(unavailable):
    with ExitStack() as stack:
        try:
            launched = stack.enter_context(chromium())
        except Error as error:
            if "Executable doesn't exist" not in error.message:
                raise
            unavailable("there is no browser; install Chromium, or run `playwright install chromium`")
        yield launched


@pytest.fixture
def dashboard(browser, server):
    """A browser tab. The test fails on a console error, a server traceback or an outside request."""
    tab = Dashboard(browser, server)
    yield tab
    tab.close()


@pytest.fixture(scope="session")
def atlases(request, tmp_path_factory):
    """The `ATLASES` of the test modules that are being run, by name. Tests must not change them."""
    folder, made = tmp_path_factory.mktemp("own"), {}
    files = (item for item in request.session.items if item.path.is_relative_to(Path(__file__).parent))
    for module in dict.fromkeys(item.module for item in files):
        for name, make in getattr(module, "ATLASES", {}).items():
            assert name not in made, f"two test modules have an atlas called {name}"
            make(folder / f"{name}.atlas")
            made[name] = Atlas.open(folder / f"{name}.atlas")
    return made


@pytest.fixture(scope="session")
def small_server(browser, atlases):
    with serve(*(atlas.path for atlas in atlases.values())) as running:
        yield running


@pytest.fixture
def tab(browser, small_server):
    """Like `dashboard`, on the server of `atlases`."""
    opened = Dashboard(browser, small_server)
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def jupyter(browser, tmp_path_factory):
    """A running JupyterLab. Its folder is `sources[0]`."""
    with jupyter_lab(tmp_path_factory.mktemp("jupyter")) as running:
        yield running
