"""Messages that Panel puts aside while a socket is being written to."""

import asyncio
from types import SimpleNamespace

from bokeh.document import Document
from panel.io import document as writing

from jetlens_dashboard import internals


class Connection:
    _socket = None
    protocol = SimpleNamespace(create=lambda _, events: events[0])


def test_a_message_that_is_put_aside_as_the_last_one_finishes_is_sent(monkeypatch):
    document, connections, sent = Document(), [Connection()], []

    async def write(message):
        sent.append(message)
        if message == "first":
            writing.schedule_write_events(document, connections, ["second"])

    async def send():
        writing.schedule_write_events(document, connections, ["first"])
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)

    monkeypatch.setitem(writing.extra_socket_handlers, type(None), lambda _, msg: [write(msg)])
    monkeypatch.setattr(writing, "_dispatch_msgs", writing._dispatch_msgs)  # so that it is put back
    internals.lose_no_message()
    asyncio.run(send())
    assert sent == ["first", "second"]
