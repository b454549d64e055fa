"""A disk cache of compiled code. A missing, damaged or unreadable entry is compiled again."""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import platformdirs

from elman._common.files import replace_atomically
from elman._common.locks import lock

_DIGEST_SIZE = hashlib.sha256().digest_size
_MOST_SECONDS_TO_WAIT = 20


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    folder = Path(os.environ.get("ELMAN_CACHE_DIR") or platformdirs.user_cache_path("elman"))
    name = hashlib.sha256(key.encode()).hexdigest()
    path = folder / f"{name}.bin"

    def checksum(code: bytes) -> bytes:
        # Hashing the name too catches an intact entry that is stored under the wrong name.
        return hashlib.sha256(name.encode() + code).digest()

    def stored() -> bytes | None:
        with suppress(OSError):
            content = path.read_bytes()
            if content[:_DIGEST_SIZE] == checksum(content[_DIGEST_SIZE:]):
                return content[_DIGEST_SIZE:]
        return None

    if code := stored():
        return code
    with ExitStack() as held:
        with suppress(OSError):  # so that the workers of a sweep compile each network once
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # its contents get executed
            held.enter_context(lock(folder / f"{name[:2]}.lock", _MOST_SECONDS_TO_WAIT))
        if not (code := stored()):
            code = build()
            with suppress(OSError):
                replace_atomically(path, checksum(code) + code)
    return code
