"""What the server's log does and does not report."""

import asyncio
import gc
import logging

from tornado.websocket import WebSocketClosedError

from jetlens_dashboard.session.frames import is_worth_logging


def test_a_tab_that_closes_during_a_frame_is_no_error_but_anything_else_is(caplog, monkeypatch):
    async def fail(error):
        raise error()

    async def abandon():
        await asyncio.wait([asyncio.create_task(fail(each)) for each in (WebSocketClosedError, KeyError)])

    monkeypatch.setattr(logging.getLogger("asyncio"), "filters", [is_worth_logging])
    gc.collect()
    caplog.clear()
    asyncio.run(abandon())
    gc.collect()
    assert [record.exc_info[0] for record in caplog.records if record.name == "asyncio"] == [KeyError]
