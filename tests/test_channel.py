"""Reading the lines that another process is still appending."""

import io
from pathlib import Path

from experiments.probe import channel

EVENTS = Path("1.events")


class GrowingFile(io.FileIO):
    """A file whose half-written last line is finished just after a reader has reached its end."""

    rest_of_line = b"2}\n"

    def readinto(self, buffer):
        n_read = super().readinto(buffer)
        if n_read == 0:
            with EVENTS.open("ab") as writer:
                writer.write(self.rest_of_line)
            self.rest_of_line = b""
        return n_read


def test_a_line_that_is_finished_during_a_read_comes_whole_in_the_next_read(monkeypatch):
    EVENTS.write_bytes(b'{"step": 1}\n{"step": ')
    reader = channel.LineReader(str(EVENTS))

    def open_growing(path, _mode):
        return io.BufferedReader(GrowingFile(path))

    with monkeypatch.context() as patch:
        patch.setattr(channel, "open", open_growing, raising=False)
        assert reader.read() == ['{"step": 1}\n']
    assert reader.read() == ['{"step": 2}\n']
