"""Compiled code on disk. The cache only saves time: whatever is wrong with it means a rebuild."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from elman._files import replace_atomically

_DIGEST_SIZE = hashlib.sha256().digest_size


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    folder = Path(os.environ.get("ELMAN_CACHE_DIR") or platformdirs.user_cache_path("elman"))
    name = hashlib.sha256(key.encode()).hexdigest()
    path = folder / f"{name}.bin"

    def checksum(code: bytes) -> bytes:
        # Covering the name too catches a sound entry that sits under another's name.
        return hashlib.sha256(name.encode() + code).digest()

    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_SIZE] == checksum(stored[_DIGEST_SIZE:]):
            return stored[_DIGEST_SIZE:]
    code = build()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # its contents get executed
        replace_atomically(path, checksum(code) + code)
    return code
