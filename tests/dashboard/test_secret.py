"""A real `jetlens serve` on a user's atlas, with no options, as its owner and as a stranger meet it."""

import asyncio
import ipaddress
import re
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from servers import PATIENCE_SECONDS, jetlens_serve
from synthetic import synthetic_atlas
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("secret")]

ROUTES = [
    "/ws",
    "/metadata",
    "/autoload.js",
    "/static/js/bokeh.min.js",
    "/components/a/b/c/d",
    "/rest/x",
    "/x",
]


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """Its browser only notes the arguments that it was started with."""
    folder = tmp_path_factory.mktemp("secret")
    browser = folder / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys\nopen(sys.argv[0] + '.got', 'w').write(sys.argv[1])\n"
    )
    browser.chmod(0o700)
    atlas = synthetic_atlas(folder / "blinded.atlas", 500).path
    environment = {"BROWSER": str(browser), "TMPDIR": str(folder)}
    with jetlens_serve(atlas, options=["--show"], environment=environment) as server:
        yield server


def get(server, path, cookie=""):
    """The status, headers and text of one answer, with no redirect followed."""
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("GET", path, headers={"Cookie": cookie})
        answer = connection.getresponse()
        return answer.status, answer.headers, answer.read().decode()


def log_in(server):
    return get(server, f"/?{urlsplit(server.link).query}")[1]["Set-Cookie"].partition(";")[0]


async def connect(server, page, cookie):
    token = re.search(r'"token":"([^"]+)"', page)[1]
    request = HTTPRequest(f"ws://{urlsplit(server.url).netloc}/ws", headers={"Cookie": cookie})
    return await websocket_connect(request, subprotocols=["bokeh", token])


def test_a_stranger_gets_the_form_and_nothing_else(private):
    name = log_in(private).partition("=")[0]
    for cookie in ("", f"{name}=mistaken"):
        for query in ("", "secret=", "secret=0123", "secret=%C3%A9"):
            status, headers, text = get(private, f"/?{query}", cookie)
            assert (status, headers["Location"], headers["Set-Cookie"], text) == (303, "./login", None, "")
        assert [get(private, route, cookie)[0] for route in ROUTES] == [403] * len(ROUTES)
    status, _, text = get(private, "/login")
    assert status == 200 and "Password" in text and "blinded" not in text


def test_the_link_logs_in_keeps_its_view_and_drops_its_secret(private):
    secret = urlsplit(private.link).query
    assert get(private, f"/dashboard?{secret}")[1]["Location"] == f"./?{secret}"
    _, headers, _ = get(private, f"/?atlas=blinded&{secret}&view=a-b_%3D")
    assert headers["Location"] == "./?atlas=blinded&view=a-b_%3D" and "HttpOnly" in headers["Set-Cookie"]
    cookie = headers["Set-Cookie"].partition(";")[0]
    assert get(private, "/", cookie)[0] == get(private, "/static/js/bokeh.min.js", cookie)[0] == 200
    assert get(private, f"/?{secret}", cookie)[1]["Set-Cookie"] is None, "a second click is the same login"


def test_logging_out_closes_that_logins_websockets_and_no_others(private):
    async def visit():
        cookies = log_in(private), log_in(private)
        pages = [get(private, "/", cookie)[2] for cookie in cookies]
        with pytest.raises(HTTPClientError, match="403"):
            await connect(private, pages[0], "")
        ended, other = [await connect(private, *each) for each in zip(pages, cookies, strict=True)]
        for socket in (ended, other):
            assert "ACK" in await socket.read_message()

        get(private, "/logout", cookies[0])
        while await ended.read_message() is not None:
            pass
        with pytest.raises(HTTPClientError, match="403"):
            await connect(private, pages[0], cookies[0])
        for part in ('{"msgid": "1", "msgtype": "SERVER-INFO-REQ"}', "{}", "{}"):
            await other.write_message(part)
        while "SERVER-INFO-REPLY" not in str(await other.read_message() or pytest.fail("it was closed")):
            pass
        for socket in (ended, other):
            socket.close()
        await other.read_message()

    with ThreadPoolExecutor() as thread:  # Playwright may own this thread's event loop
        thread.submit(asyncio.run, asyncio.wait_for(visit(), PATIENCE_SECONDS)).result()
    assert "Traceback" not in private.log.read_text()


def test_other_users_of_the_machine_cannot_see_the_secret(private):
    secret, process = private.link.partition("=")[2], psutil.Process(private.pid)
    noted, deadline = private.sources[0].with_name("browser.got"), time.monotonic() + PATIENCE_SECONDS
    while not (noted.exists() and noted.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert secret not in " ".join([noted.read_text(), *process.cmdline(), *process.environ().values()])
    page = Path(urlsplit(noted.read_text()).path)
    assert private.link in page.read_text() and stat.S_IMODE(page.parent.stat().st_mode) == 0o700
    listening = [each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"]
    assert listening and all(ipaddress.ip_address(each).is_loopback for each in listening)
