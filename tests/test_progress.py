import io
import logging

import pytest

from trajcache import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream_type", [io.StringIO, Terminal])
def test_a_bar_on_a_terminal_and_plain_lines_in_logs(stream_type, monkeypatch, caplog):
    stream, clock = stream_type(), iter([0, *[20] * 9])
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    with caplog.at_level(logging.INFO), progress.Progress("rendering", 400, "frames", later=600) as shown:
        shown.advance(100)
    assert caplog.messages[0] == "rendering: 100/400 frames, 5.0 frames/s, 01:00 left"
    if stream_type is Terminal:
        assert all(text in stream.getvalue() for text in ("/1000", "frames/s", "left"))
    else:
        assert stream.getvalue() == ""
