"""`jetlens serve` with a login, and many sessions on one server."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import numpy as np
import psutil
import pytest
from dashboards import Dashboard, Socket, free_port, running

pytestmark = pytest.mark.slow


def test_jetlens_serve_listens_on_loopback_and_asks_for_its_password(browser, served):
    port = free_port()
    with running(["jetlens", "serve", served["synthetic"].path, "--login", "--port", port], port) as server:
        listening = [
            each.laddr.ip for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"]
        with urlopen(server.url) as refused:
            assert "/login" in refused.url

        tab = Dashboard(browser, server)
        tab.page.goto(server.url)
        for password in ("wrong", re.search(r"password (\S+)", server.log.read_text())[1]):
            assert "/login" in tab.page.url
            tab.page.get_by_label("User name").fill("ann")
            tab.page.get_by_label("Password").fill(password)
            with tab.page.expect_navigation():
                tab.page.get_by_role("button").click()
        tab.settle()
        assert tab.text("summary").startswith("20,000 jets")
        tab.check()
    assert "connection to the server is lost" in tab.page.get_by_role("alert").inner_text()
    tab.page.close()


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
