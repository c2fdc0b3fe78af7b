import io
import logging
from types import SimpleNamespace

import pytest

from trajcache import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    return clock


@pytest.mark.parametrize("stream_type", [io.StringIO, Terminal])
def test_a_bar_on_a_terminal_and_plain_lines_in_logs(stream_type, clock, monkeypatch, caplog):
    stream = stream_type()
    monkeypatch.setattr("sys.stderr", stream)
    with caplog.at_level(logging.INFO), progress.Progress("rendering", 400, "frames", later=600) as shown:
        clock.now = 20
        shown.advance(100)
    assert caplog.messages[0] == "rendering: 100/400 frames, 5.0 frames/s, 01:00 left"
    if stream_type is Terminal:
        assert all(text in stream.getvalue() for text in ("/1000", "frames/s", "left"))
    else:
        assert stream.getvalue() == ""


@pytest.mark.parametrize(("later", "expected"), [(0, []), (5600, ["Expect about 20 minutes. Use a GPU."])])
def test_advice_is_given_once_and_only_for_a_long_job(later, expected, clock, caplog):
    with progress.Progress("rendering", 400, "frames", later, advice="Use a GPU.") as shown:
        for clock.now in (20, 40):
            shown.advance(100)
    assert caplog.messages == expected
