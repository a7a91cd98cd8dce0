"""`jetlens serve` with a login, behind a proxy and on a changing atlas, and many sessions at once."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
import psutil
import pytest
from dashboards import Dashboard
from playwright.sync_api import expect
from servers import JUPYTER_TOKEN, PATIENCE_SECONDS, Socket, free_port, jetlens_serve, running
from synthetic import synthetic_atlas

from jetlens.atlas import Atlas
from jetlens.view.selection import Shape
from jetlens.view.view import Region
from jetlens_dashboard.session.catalogue import AtlasDisplay
from jetlens_dashboard.session.session import MAX_LINK, query_for
from jetlens_dashboard.session.state import initial

pytestmark = pytest.mark.slow

PASSWORD = " Ann's paßword "
LASSO = [(-0.2, -0.1), (0.05, -0.1), (0.05, 0.08), (-0.2, 0.08)]


@pytest.fixture(scope="module")
def group_server(jupyter, tmp_path_factory):
    """A server with a list of users, which JupyterLab's proxy may reach."""
    folder, port = tmp_path_factory.mktemp("group"), free_port()
    paths = [synthetic_atlas(folder / f"{name}.atlas", 2000).path for name in ("steady", "changing")]
    (folder / "users.json").write_text(json.dumps({"ann": PASSWORD}))
    options = ["--port", port, "--users", folder / "users.json", "--allow-origin", jupyter.url]
    with running(["jetlens", "serve", *paths, *options], port, sources=paths) as server:
        yield server


@pytest.fixture(scope="module")
def long_view(group_server):
    """A view whose link is nearly as long as a link may be."""
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 400, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    shapes = [
        Shape.drawn("euclidean", (circle * rng.uniform(0.1, 0.11, (400, 1))).round(6)) for _ in range(6)
    ]
    view = initial(AtlasDisplay(Atlas.open(group_server.sources[0]), "steady"))
    view = view.but(regions=[Region(name="Long", shapes=shapes)], active=0, efficiency=0.02)
    assert 0.7 * MAX_LINK < len(view.to_link()) <= MAX_LINK
    return view


def log_in(page, password=PASSWORD, name="ann"):
    page.get_by_label("User name").fill(name)
    page.get_by_label("Password").fill(password)
    with page.expect_navigation():
        page.get_by_role("button", name="Log in").click()


def is_let_in(url, cookies):
    header = "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in cookies)
    with urlopen(Request(url, headers={"Cookie": header})) as answer:
        return urlsplit(answer.url).path != "/login"


def test_a_long_link_survives_a_mistyped_password_and_logging_out_ends_the_login(
    browser, group_server, long_view
):
    tab = Dashboard(browser, group_server)
    tab.page.goto(f"{group_server.url}dashboard?{query_for(long_view)}")  # where `make run` serves it
    for name, password in (("ann", "mistyped"), ('"><img src=x>', PASSWORD)):
        log_in(tab.page, password, name)
        expect(tab.page.get_by_role("alert")).to_have_text("The user name or the password is wrong.")
        expect(tab.page.get_by_label("User name")).to_have_value(name)
    log_in(tab.page)
    tab.settle()
    assert tab.state() == long_view

    cookies = tab.page.context.cookies()
    assert is_let_in(group_server.url, cookies)
    tab.press(tab.page.get_by_role("link", name="Log out"))
    tab.press(tab.page.get_by_role("link", name="Log in again"))
    expect(tab.page.get_by_label("Password")).to_be_visible()
    assert not tab.page.context.cookies()
    assert not is_let_in(group_server.url, cookies)
    tab.close()


def test_behind_jupyters_proxy_everything_stays_under_its_path(
    browser, jupyter, group_server, long_view, tmp_path
):
    # The request that opens the websocket holds the link twice, and Jupyter allows it 64 kB.
    long_view = long_view.but(regions=[long_view.region.but(shapes=long_view.region.shapes[:4])])
    assert len(long_view.to_link()) > 14_000
    proxied = f"{jupyter.url}proxy/{urlsplit(group_server.url).port}/"
    tab = Dashboard(browser, replace(group_server, url=proxied))
    asked = []
    tab.page.on("request", lambda request: asked.append(request.url))
    tab.page.on("websocket", lambda socket: asked.append(socket.url.replace("ws", "http", 1)))
    tab.page.request.get(f"{jupyter.url}lab?token={JUPYTER_TOKEN}")
    tab.page.goto(f"{proxied}dashboard?{query_for(long_view)}")
    log_in(tab.page, "mistyped")
    log_in(tab.page)
    tab.settle()
    assert tab.state() == long_view
    (cookie,) = (each for each in tab.page.context.cookies() if each["name"].startswith("jetlens"))
    assert cookie["path"] == urlsplit(proxied).path.rstrip("/")

    tab.lasso(LASSO)
    inside = Atlas.open(group_server.sources[0]).select(tab.state().region.shapes[0].vertices)
    assert tab.text("summary").startswith(f"{inside.sum():,} of 2,000")
    tab.click("Export")
    file = tab.download(tab.page.locator('[data-value="selection.parquet"]'), tmp_path)
    assert pd.read_parquet(file)["row"].tolist() == np.flatnonzero(inside).tolist()
    tab.click("Detectors", "pages")
    tab.press(tab.page.get_by_role("link", name="Log out"))
    tab.press(tab.page.get_by_role("link", name="Log in again"))
    expect(tab.page.get_by_label("Password")).to_be_visible()
    assert [url for url in asked if url.startswith("http") and not url.startswith(proxied)] == []
    tab.close()


def test_a_changed_atlas_is_noticed_and_reloaded_with_the_view(browser, group_server, tmp_path):
    atlas, tab = Atlas.open(group_server.sources[1]), Dashboard(browser, group_server)
    tab.page.goto(f"{group_server.url}?atlas=changing")
    log_in(tab.page)
    tab.settle()
    tab.lasso(LASSO)
    offer = tab.button("Atlas changed: reload")
    assert offer.count() == 0

    old, scores = atlas.column("score_mlp"), np.arange(len(atlas), dtype=float)
    atlas.add_scores({"score_mlp": -scores, "score_mine": scores}, overwrite=True)
    expect(offer).to_be_visible()
    tab.click("Table")
    assert tab.block("table").locator("tbody tr").count() == 15
    tab.click("Export")
    shown = pd.read_parquet(tab.download(tab.page.locator('[data-value="selection.parquet"]'), tmp_path))
    assert shown["score_mlp"].tolist() == old[shown["row"]].tolist()

    before = tab.state()
    with tab.page.expect_navigation(url=lambda url: not url.endswith(query_for(before))):
        tab.press(offer)
    tab.settle()
    assert tab.state() == before.but(detectors=[*before.detectors, "mine"], detector="mine")
    assert offer.count() == 0
    table = pd.read_parquet(tab.download(tab.page.locator('[data-value="selection.parquet"]'), tmp_path))
    assert table["score_mine"].tolist() == (-table["score_mlp"]).tolist() == table["row"].tolist()
    tab.close()


def test_the_printed_link_opens_a_view_and_logging_out_ends_every_tab(browser, group_server, long_view):
    with jetlens_serve(group_server.sources[0]) as server, browser.new_context() as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.request.post(f"{group_server.url}login", form={"username": "ann", "password": PASSWORD})
        assert not is_let_in(server.url, context.cookies())

        same_browser = SimpleNamespace(new_page=lambda **_: context.new_page())
        first, second = Dashboard(same_browser, server), Dashboard(same_browser, server)
        first.visit(f"{server.link}&{query_for(long_view)}")
        assert first.state() == long_view and "secret" not in first.page.url
        second.visit(server.link)
        assert second.text("summary").startswith("2,000 jets")
        second.check()

        second.press(second.page.get_by_role("link", name="Log out"))
        expect(second.page.get_by_text("You are logged out.")).to_be_visible()
        expect(first.page.get_by_label("Password")).to_be_visible()
        assert is_let_in(group_server.url, context.cookies())

        first.page.get_by_label("Password").fill(server.link)
        with first.page.expect_navigation():
            first.page.get_by_role("button", name="Log in").click()
        first.settle()
        assert first.state() == long_view
        assert "Traceback" not in server.log.read_text()

        psutil.Process(server.pid).kill()
        expect(first.page.get_by_role("alert")).to_contain_text("connection to the server is lost")


def test_ten_sessions_at_once_get_their_own_answers(server, served):
    lassos = [
        [(-0.3, -0.3), (edge, -0.3), (edge, 0.3), (-0.3, 0.3)]
        for edge in np.linspace(-0.1, 0.26, 10).round(2)
    ]

    async def select(socket, lasso):
        await socket.lasso(lasso)
        return (await socket.wait_for(r"([\d,]+) of 20,000 jets selected"))[1]

    async def everyone():
        sockets = [await Socket.open(f"{server.url}?atlas=synthetic") for _ in lassos]
        answers = await asyncio.gather(*map(select, sockets, lassos))
        for socket in sockets:
            await socket.close()
        return answers

    with ThreadPoolExecutor() as thread:  # Playwright owns this thread's event loop
        answers = thread.submit(asyncio.run, everyone()).result()
    assert answers == [f"{served['synthetic'].select(lasso).sum():,}" for lasso in lassos]
