"""Keeps what programs print, in files of a bounded size."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

LARGEST_BYTES = 10 * 2**20
OLDER_FILES = 3
_CHUNK_BYTES = 2**16


class Logs:
    """`NAME.log` holds the latest lines, `NAME.log.1` those before them, and so on.

    Programs write to a pipe and never to the file, so no line is lost while that is renamed.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def copy(self, pipe: BufferedReader, names_for: Callable[[bytes], Sequence[str]]) -> None:
        """Until the pipe's end. `names_for` says into which logs a line goes."""
        unended = b""
        with pipe:
            while chunk := pipe.read1(_CHUNK_BYTES):
                *ended, unended = (unended + chunk).split(b"\n")
                lines = [line + b"\n" for line in ended]
                if len(unended) > LARGEST_BYTES:
                    lines, unended = [*lines, unended], b""
                self._share_out(lines, names_for)
        if unended:
            self._share_out([unended + b"\n"], names_for)

    def _share_out(self, lines: list[bytes], names_for: Callable[[bytes], Sequence[str]]) -> None:
        texts: defaultdict[str, bytearray] = defaultdict(bytearray)
        for line in lines:
            for name in names_for(line):
                texts[name] += line
        for name, text in texts.items():
            # A full disk must cost only the lines that do not fit, and never block their writer.
            with self._lock, suppress(OSError):
                self._append(self.path(name), text)

    def _append(self, path: Path, text: bytearray) -> None:
        if path.exists() and path.stat().st_size + len(text) > LARGEST_BYTES:
            files = [path, *(Path(f"{path}.{age + 1}") for age in range(OLDER_FILES))]
            for age in reversed(range(OLDER_FILES)):
                with suppress(FileNotFoundError):
                    files[age].replace(files[age + 1])
        with path.open("ab") as file:
            file.write(text)
