"""Whom `panel serve dashboard` answers. Two network namespaces, joined to each other, are the machines."""

import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest
from servers import PATIENCE_SECONDS, ROOT
from synthetic import synthetic_atlas

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("namespaces")]

SERVER, VISITOR, PORT = "192.0.2.1", "192.0.2.2", 5006
ASK = """
import http.client, sys
connection = http.client.HTTPConnection(sys.argv[1], timeout=90)
connection.request("GET", sys.argv[2], headers=dict(each.split(": ") for each in sys.argv[3:]))
print(connection.getresponse().status)
"""
UPGRADE = [
    "Upgrade: websocket",
    "Connection: Upgrade",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: AA==",
]


@contextmanager
def machine(*unshare):
    """A process that holds a new namespace until its input closes. Gives its id, or None if it failed."""
    command = [*unshare, "--net", "sh", "-c", "ip link set lo up && echo ready && cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        yield holder.pid if holder.stdout.readline() else None


def on(pid):
    return ["nsenter", f"--target={pid}", "--user", "--net", "--preserve-credentials"]


@pytest.fixture(scope="module")
def machines(unavailable):
    with ExitStack() as stack:
        try:
            home = stack.enter_context(machine("unshare", "--map-root-user"))
            away = home and stack.enter_context(machine(*on(home), "unshare"))
        except FileNotFoundError as error:
            unavailable(f"network namespaces need {error.filename}")
        link = f"ip link add name home type veth peer name away netns {away}"
        if not away or subprocess.run([*on(home), *link.split()]).returncode:
            unavailable("network namespaces cannot be made here; they need iproute2 and user namespaces")
        for pid, device, address in ((home, "home", SERVER), (away, "away", VISITOR)):
            script = f"ip address add {address}/24 dev {device} && ip link set {device} up"
            subprocess.run([*on(pid), "sh", "-c", script], check=True)
        yield home, away


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    return synthetic_atlas(tmp_path_factory.mktemp("machines") / "blinded.atlas", 500).path


@contextmanager
def panel_serve(pid, log, *options):
    command = [*on(pid), sys.executable, "-u", "-m", "panel", "serve", "dashboard", *map(str, options)]
    with log.open("w") as file, subprocess.Popen(command, cwd=ROOT, stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not re.search("running at", log.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield
        finally:
            process.kill()


def status(pid, host, path, *headers):
    command = [*on(pid), sys.executable, "-S", "-c", ASK, f"{host}:{PORT}", path, *headers]
    return int(subprocess.run(command, capture_output=True, check=True).stdout)


def test_a_users_atlas_is_for_this_machine_only(machines, atlas, tmp_path):
    home, away = machines
    with panel_serve(home, tmp_path / "log", "--use-xheaders", "--args", "toy", atlas):
        for path in ("/dashboard", "/", "/dashboard/metadata", "/dashboard/autoload.js"):
            assert status(away, SERVER, path) == 403
        assert status(away, SERVER, "/dashboard/ws", *UPGRADE) == 403
        assert status(away, SERVER, "/dashboard", "X-Real-Ip: 127.0.0.1", f"Host: localhost:{PORT}") == 403
        assert status(home, "127.0.0.1", "/dashboard", f"X-Forwarded-For: {VISITOR}") == 403
        assert status(home, "127.0.0.1", "/dashboard") == status(home, SERVER, "/dashboard/metadata") == 200
    assert "Traceback" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("case", ["demo", "allowed", "login"])
def test_another_machine_gets_the_demo_or_what_was_allowed(machines, atlas, tmp_path, case):
    options, expected = {
        "demo": ([], 200),
        "allowed": (["--args", atlas, "--allow-anyone"], 200),
        "login": (["--basic-auth", "password", "--cookie-secret", "secret", "--args", atlas], 302),
    }[case]
    with panel_serve(machines[0], tmp_path / "log", *options):
        assert status(machines[1], SERVER, "/dashboard") == expected
    assert not re.search("Traceback|no atlas", (tmp_path / "log").read_text())
