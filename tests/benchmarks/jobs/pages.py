"""The filling of every page and panel, on a real server, for a client that has nothing to paint."""

import asyncio
import itertools
import json
import re
import time
from contextlib import suppress
from functools import partial
from urllib.request import urlopen

import numpy as np
import psutil
from servers import Socket, jetlens_serve

import jetlens as jl
from jetlens_dashboard import pages
from jetlens_dashboard.pages.explore import panels
from jetlens_dashboard.session.catalogue import AtlasDisplay
from jetlens_dashboard.session.session import query_for
from jetlens_dashboard.session.state import initial
from jetlens_dashboard.ui.tabs import discover
from jobs import Job, Seconds
from jobs.peers import TORCH

ALONE, BESIDE = "a lasso alone, by the clock", "a lasso beside another's slow tables, by the clock"
_LASSOS = 21


def _state(atlas, **fields):
    return initial(AtlasDisplay(atlas, atlas.name)).but(**fields)


class Visitor(Socket):
    """Answers each frame as a browser does when it has painted it."""

    busy = True

    @classmethod
    async def at(cls, server, atlas, **fields):
        visitor = await cls.open(f"{server.url}?{query_for(_state(atlas, **fields))}")
        await visitor.settle()
        return visitor

    async def wait_for(self, pattern):
        found = await super().wait_for(f'{pattern}|"attr":"busy"')
        for value in re.findall(r'"attr":"busy","new":(\w+)', found.string):
            self.busy = json.loads(value)
        return re.search(pattern, found.string) or await self.wait_for(pattern)

    async def frame(self):
        await self.wait_for('"attr":"frame"')
        await self.tell("painted")

    async def settle(self):
        while self.busy:
            await self.frame()


def _cpu(server):
    return sum(psutil.Process(server.pid).cpu_times()[:2])


def _until_idle(server):
    before = -1.0
    while _cpu(server) > before + 0.02:
        before = _cpu(server)
        time.sleep(0.5)


def _serve(atlas):
    return jetlens_serve(atlas.path, options=["--no-login"])


async def _fill(server, atlas, **fields):
    visitor = await Visitor.at(server, atlas, **fields)
    await visitor.close()


def _start(inputs):
    def work():
        with _serve(atlas) as server:
            while b"Indexing" in urlopen(server.url).read():
                time.sleep(0.2)
            asyncio.run(_fill(server, atlas))
            return Seconds(_cpu(server))

    atlas = inputs.atlas
    return work


def _page(tab, field, inputs):
    """The server's CPU time from the request until no more frames follow. Each page has a new server."""
    candidates = (lambda: inputs.atlas, lambda: inputs.jet_atlas, lambda: inputs.hunted)
    atlas = next(filter(tab.available, (each() for each in candidates)))

    def work():
        with _serve(atlas) as server:
            _until_idle(server)
            before = _cpu(server)
            asyncio.run(_fill(server, atlas, **{"page": "explore", field: tab.name}))
            return Seconds(_cpu(server) - before)

    return work


async def _keep_asking(visitor, atlas):
    """Each turn has another filter, so that all the tables and flat scores are worked out anew."""
    for turn in itertools.count():
        link = _state(atlas, page="detectors", filters=[f"pt > {1001 + turn}"]).to_link()
        await visitor.tell("visit", link=link)
        await visitor.frame()
        await visitor.settle()


async def _lassos(server, atlas, is_beside):
    rng, times = np.random.default_rng(0), []
    visitor = await Visitor.at(server, atlas)
    asking = is_beside and await Visitor.at(server, atlas, page="detectors")
    await asyncio.to_thread(_until_idle, server)
    other = asyncio.create_task(_keep_asking(asking, atlas) if is_beside else asyncio.sleep(0))
    await asyncio.sleep(0.5)
    for _ in range(_LASSOS + 1):
        angles, start = np.linspace(0, 6, 40), time.perf_counter()
        await visitor.lasso(
            rng.uniform(-0.03, 0.1, 2) + 0.09 * np.column_stack([np.cos(angles), np.sin(angles)])
        )
        await visitor.frame()
        times.append(time.perf_counter() - start)
        await visitor.settle()
        await asyncio.sleep(0.3)
    other.cancel()
    with suppress(asyncio.CancelledError):
        await other
    return Seconds(np.median(times[1:]))


def _lasso(is_beside, inputs):
    atlas = jl.Atlas.open("jets") if inputs.n_rows < 100_000 else inputs.atlas

    def work():
        with _serve(atlas) as server:
            _until_idle(server)
            return asyncio.run(_lassos(server, atlas, is_beside))

    return work


def jobs():
    yield Job("jetlens serve, until the first page is filled", _start, TORCH)
    for field, package in (("page", pages), ("panel", panels)):
        for tab in discover(package):
            yield Job(f"the {field} {tab.title}", partial(_page, tab, field), TORCH)
    yield Job(ALONE, partial(_lasso, False))
    yield Job(BESIDE, partial(_lasso, True), ALONE)
