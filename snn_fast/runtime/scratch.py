"""Room on disk: private folders that clean up after themselves, and files with no name."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

from .memory import format_size

PathLike = str | os.PathLike[str]
PREFIX = "snn_fast-scratch-"


class NoRoomError(OSError, ValueError):
    """The scratch folder's disk is too small for the job."""


def is_in_memory(folder: str) -> bool:
    path = Path(folder).resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype in ("tmpfs", "ramfs")


def scratch_root(scratch_dir: PathLike | None) -> Path:
    """The folder that was asked for, or else a temporary folder that is really on a disk."""
    if scratch_dir is not None:
        return Path(scratch_dir).absolute()
    usual = tempfile.gettempdir()
    for folder in (usual, "/var/tmp", os.path.expanduser("~")):
        if os.access(folder, os.W_OK) and not is_in_memory(folder):
            return Path(folder)
    return Path(usual)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Names the folder in any failure to write."""
    try:
        yield
    except NoRoomError:
        raise
    except OSError as error:
        raise OSError(
            error.errno,
            f"cannot write scratch files in {folder}: {error.strerror or error}; set scratch_dir"
            " to a writable folder with room",
        ) from error


def require_room(folder: Path, n_bytes: float) -> None:
    with writing_to(folder):
        free = shutil.disk_usage(folder).free
    if n_bytes > free:
        raise NoRoomError(
            f"the job needs about {format_size(n_bytes)} of scratch, and {folder} has"
            f" {format_size(free)} free; set scratch_dir to a larger disk, or ask for less"
        )


def unnamed_file(root: Path) -> IO[bytes]:
    """A file that goes when its last handle or mapping does, even if the process is killed."""
    with writing_to(root):
        return tempfile.TemporaryFile(dir=root, prefix="snn_fast-")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)


@contextmanager
def private_folder(root: Path) -> Iterator[Path]:
    """A folder that is removed on the way out, or by a later run if this one is killed.

    A run holds a lock on its folder, and marks the folder once it does. So a marked folder
    that can be locked is abandoned. Locks do not reach other machines, hence the host's name.
    """
    prefix = f"{PREFIX}{os.uname().nodename}."
    for old in root.glob(f"{PREFIX}*"):
        with suppress(OSError):
            mine = old.name.rpartition(".")[0] + "." == prefix and old.lstat().st_uid == os.getuid()
            if mine and (old / "in-use").exists():
                with _locked(old):
                    shutil.rmtree(old)
    with ExitStack() as stack:
        with writing_to(root):
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=root))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(OSError):  # some network file systems cannot lock a folder
                stack.enter_context(_locked(folder))
                (folder / "in-use").touch()
        yield folder


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if all goes well."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    with tempfile.TemporaryDirectory(prefix=".snn_fast-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        with open(draft, "rb") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
