"""Where files are exchanged with the bank."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple, Protocol


class Listed(NamedTuple):
    """A file. It compares equal for as long as it has not changed."""

    name: str
    size: int
    modified: int


class Folders(Protocol):
    """Every method raises OSError, with a `strerror` that holds no secret."""

    async def write(self, path: str, content: bytes) -> None: ...

    async def rename(self, old: str, new: str) -> None: ...

    async def remove(self, path: str) -> None: ...

    async def check(self, folder: str) -> None:
        """Raises unless the folder is there."""

    async def files_in(self, folder: str) -> list[Listed]: ...

    async def read(self, path: str, at_most: int) -> bytes: ...

    async def close(self) -> None: ...


class LocalFolders:
    """Works in threads, because a network mount can hang."""

    async def write(self, path: str, content: bytes) -> None:
        await asyncio.to_thread(_write, Path(path), content)

    async def rename(self, old: str, new: str) -> None:
        await asyncio.to_thread(_rename, Path(old), Path(new))

    async def remove(self, path: str) -> None:
        await asyncio.to_thread(os.remove, path)

    async def check(self, folder: str) -> None:
        await asyncio.to_thread(lambda: os.scandir(folder).close())

    async def files_in(self, folder: str) -> list[Listed]:
        return await asyncio.to_thread(_files_in, Path(folder))

    async def read(self, path: str, at_most: int) -> bytes:
        return await asyncio.to_thread(_read, Path(path), at_most)

    async def close(self) -> None:
        return


def _write(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _rename(old: Path, new: Path) -> None:
    old.rename(new)
    with suppress(OSError):  # Not every file system can sync a folder.
        folder = os.open(new.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _files_in(folder: Path) -> list[Listed]:
    files = []
    for path in folder.iterdir():
        with suppress(OSError):  # It may have been archived meanwhile.
            if S_ISREG((status := path.stat()).st_mode):
                files.append(Listed(path.name, status.st_size, status.st_mtime_ns))
    return files


def _read(path: Path, at_most: int) -> bytes:
    with path.open("rb") as file:
        return file.read(at_most)
