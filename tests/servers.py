"""Real servers on loopback ports, and a client that speaks to them without a browser."""

import asyncio
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import psutil
from tornado.websocket import websocket_connect

ROOT = Path(__file__).parents[1]
PATIENCE_SECONDS = 90
JUPYTER_TOKEN = secrets.token_hex(16)


@dataclass
class Server:
    url: str
    pid: int
    log: Path
    sources: tuple

    @property
    def link(self):
        """What `jetlens serve` printed. Opening it logs a browser in, after which `url` works too."""
        return re.search(r"jetlens is at (\S+)", self.log.read_text())[1]


@contextmanager
def running(arguments, port, path="/", sources=(), environment=None, probe="/favicon.ico"):
    """Run `python -m ARGUMENTS` until the block ends, and wait for it to answer on a loopback port."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [sys.executable, "-u", "-m", *map(str, arguments)]
        variables = os.environ | (environment or {})
        process = psutil.Popen(command, cwd=ROOT, env=variables, stdout=log, stderr=subprocess.STDOUT)
        try:
            while not re.search("running at|jetlens is at", Path(log.name).read_text()):
                assert process.poll() is None, Path(log.name).read_text()
                time.sleep(0.05)
            while not answers(f"http://127.0.0.1:{port}{probe}"):  # Jupyter says so before it listens
                assert process.poll() is None, Path(log.name).read_text()
                time.sleep(0.05)
            yield Server(f"http://localhost:{port}{path}", process.pid, Path(log.name), tuple(sources))
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in (process, *process.children(recursive=True)):  # a notebook's kernel
                    each.kill()
            process.wait()


def answers(url):
    try:
        urlopen(url).close()
    except HTTPError as refusal:  # a server with a login
        refusal.close()
    except URLError as error:
        if not isinstance(error.reason, ConnectionRefusedError):
            raise
        return False
    return True


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def serve(*atlases, options=(), program=("panel",)):
    """The real `panel serve dashboard`, on folders or shipped names."""
    port = free_port()
    command = [*program, "serve", "dashboard", "--address", "127.0.0.1", "--port", port, *options]
    return running([*command, *(["--args", *atlases] if atlases else [])], port, "/dashboard", atlases)


def jetlens_serve(*atlases, options=(), environment=None):
    """The real `jetlens serve`. A user's own atlas needs the server's `link`, or the option --no-login."""
    port = free_port()
    command = ["jetlens", "serve", *atlases, "--port", port, *options]
    return running(command, port, sources=atlases, environment=environment)


@contextmanager
def jupyter_lab(folder):
    """JupyterLab under a path, as on a JupyterHub. It reads nobody's settings and asks nothing outside."""
    port, path = free_port(), "/user/ann/"
    settings = {
        "ServerApp": {"ip": "127.0.0.1", "port": port, "port_retries": 0, "base_url": path},
        "IdentityProvider": {"token": JUPYTER_TOKEN},
        "LabApp": {
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
            "news_url": None,
            "extension_manager": "readonly",
            "expose_app_in_browser": True,
            "open_browser": False,
        },
    }
    settings["ServerApp"] |= {"root_dir": str(folder), "allow_root": True}
    (folder / "settings.json").write_text(json.dumps(settings))
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {name: str(folder / f".{name.lower()}") for name in names}
    command = ["jupyterlab", f"--config={folder / 'settings.json'}"]
    with running(command, port, path, (folder,), environment, probe=f"{path}api") as server:
        yield server


class Socket:
    """A session that speaks Bokeh's protocol as a browser does, without the cost of painting."""

    @classmethod
    async def open(cls, url):
        self, address = cls(), urlsplit(url)
        with urlopen(url) as page:
            token = re.search(r'"token":"([^"]+)"', page.read().decode())[1]
        self._socket = await websocket_connect(
            f"ws://{address.netloc}{address.path.rstrip('/')}/ws", subprotocols=["bokeh", token]
        )
        await self.wait_for('"ACK"')
        await self._send("PULL-DOC-REQ", {})
        document = (await self.wait_for('"roots"')).string
        self._maps = re.findall(r'"id":"(\w+)","attributes":{"name":"map"', document)
        self._bridge = re.findall(
            r'ReactiveESM","id":"(\w+)"', document.partition('"class_name":"Bridge"')[0]
        )[-1]
        await self._event("document_ready")
        await self.wait_for('"attr":"frame"')
        await self.tell("painted")
        if self._maps:
            return self
        await self.close()  # this page says that the atlas is being indexed
        return await cls.open(url)

    async def tell(self, action, **values):
        """What the page's bridge sends."""
        data = {"type": "map", "entries": [("do", action), *values.items()]}
        await self._event("data_event", model={"id": self._bridge}, data=data)

    async def lasso(self, points):
        x, y = np.transpose(points).tolist()
        geometry = {"type": "map", "entries": [["type", "poly"], ["x", x], ["y", y]]}
        await self._event("selectiongeometry", model={"id": self._maps[0]}, geometry=geometry, final=True)

    async def wait_for(self, pattern):
        while True:
            message = await asyncio.wait_for(self._socket.read_message(), PATIENCE_SECONDS)
            assert message is not None, "the server closed the connection"
            found = isinstance(message, str) and re.search(pattern, message)
            if found:
                return found

    async def close(self):
        self._socket.close()
        while await self._socket.read_message() is not None:
            pass

    async def _event(self, name, **values):
        event = {"type": "event", "name": name, "values": {"type": "map", "entries": list(values.items())}}
        await self._send(
            "PATCH-DOC", {"events": [{"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": event}]}
        )

    async def _send(self, kind, content):
        for part in ({"msgid": kind, "msgtype": kind}, {}, content):
            await self._socket.write_message(json.dumps(part))
