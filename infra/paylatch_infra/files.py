"""Writes files that hold secrets or that other processes poll."""

import os
from pathlib import Path
from tempfile import mkstemp


def write_private(path: Path, text: str) -> None:
    """Replace `path` atomically with a file that only its owner can read."""
    file, draft = mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(file, "w") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(file)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
