"""What the head of an RDB file tells, and the copy of it that a study keeps on the server's machine."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.rig.host import disk
from respmeter.rig.host.interfaces import Host

CHUNK_BYTES = 16 << 20
_HEAD_BYTES = 4096
_SIGNATURE = re.compile(rb"REDIS\d{4}|VALKEY\d{3}")
# An auxiliary field is 0xFA, its name and its value. That is an integer of 32 bits, or else digits after their length.
_USED_MEMORY = re.compile(rb"\xfa\x08used-mem(?:\xc2(.{4})|[\x01-\x14](\d+))", re.DOTALL)
_WRITER = re.compile(rb"\xfa[\x09\x0a](redis|valkey)-ver[\x01-\x3f]([\d.]+)")
_GROWTH = 3  # from file to memory, for a file that does not tell


@dataclass(frozen=True)
class Snapshot:
    path: Path
    file_bytes: int
    memory_bytes: int  # that the server which wrote it used
    writer: str  # as "Redis 7.4.1"


@dataclass(frozen=True)
class StagedSnapshot:
    """Every run starts from this, even if the user's server saves anew meanwhile."""

    original: Snapshot
    path: str  # on the server's machine
    digest: str


def _unreadable(path: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot read {path}: {error.strerror}; give the path of an RDB file")


def inspect(path: Path) -> Snapshot:
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a plain file; give the path of an RDB file")
        with path.open("rb") as file:
            head, size = file.read(_HEAD_BYTES), os.fstat(file.fileno()).st_size
    except OSError as error:
        raise _unreadable(path, error) from error
    if not _SIGNATURE.match(head):
        raise UsageError(
            f"{path} is not an RDB file; unpack it if it is compressed, or take one with `redis-cli --rdb dump.rdb`"
        )
    used, writer = _USED_MEMORY.search(head), _WRITER.search(head)
    memory = (int.from_bytes(used[1], "little") if used[1] else int(used[2])) if used else _GROWTH * size
    name = f"{writer[1].decode().title()} {writer[2].decode()}" if writer else "an unknown server"
    return Snapshot(path, size, memory, name)


def stage(host: Host, snapshot: Snapshot, parent: str | None) -> StagedSnapshot:
    """In pieces, since it may be larger than this machine's memory."""
    target, digest = f"{host.make_folder(parent)}/snapshot.rdb", hashlib.sha256()
    try:
        with snapshot.path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                digest.update(chunk)
                host.call(disk.append, target, chunk)
    except OSError as error:
        raise _unreadable(snapshot.path, error) from error
    return StagedSnapshot(snapshot, target, digest.hexdigest())
