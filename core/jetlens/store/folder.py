"""An atlas's folder: the names in it, its lock, and which of its files jetlens may delete.

Users keep their own notes, plots and models in an atlas. So a file counts as jetlens's own only if a
manifest names it, if it lies in WORK, or if it belongs to the index (see `index_folder.py`).
"""

import errno
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

import jetlens_pretrained as pretrained
from jetlens.errors import JetlensError
from jetlens.store.manifest import inside

MAIN_TABLE = "jets.parquet"
WORK = ".jetlens-work"
LOCK, LEASE = ".lock", ".lease"
LOCK_WAIT_SECONDS = 120.0
LEASE_SECONDS = 30.0

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


class ChangedAtlasError(JetlensError):
    """A file of an open atlas has been replaced or removed."""

    @classmethod
    def of(cls, path: Path) -> "ChangedAtlasError":
        return cls(f"{path} has changed since the atlas was opened. Open it again, or call its reload().")


def fresh_name(subfolder: str, name: str, suffix: str = "", token: str | None = None) -> str:
    """A path that no manifest names yet, with as much of a user's name as is safe in one."""
    return f"{subfolder}/{re.sub(r'[^A-Za-z0-9_]+', '_', name)[:60]}-{token or uuid.uuid4().hex[:8]}{suffix}"


def is_shipped(folder: Path) -> bool:
    return pretrained.ATLASES.resolve() in folder.resolve().parents


def check_writable(folder: Path) -> None:
    if is_shipped(folder):
        raise JetlensError(
            f"{folder.name!r} ships with jetlens and is never changed. "
            "Work on a copy: pass --output NEW.atlas, or call atlas.copy('NEW.atlas')."
        )


@dataclass(frozen=True)
class Hold:
    """A writer's hold on a folder. A lease is lost if its holder stalls, as a suspended job does."""

    subject: Path
    lease: SoftFileLease | None = None

    @property
    def is_lost(self) -> bool:
        if self.lease is None:
            return False
        owner = self.lease.owner  # from the disk, as the lease itself notices only a heartbeat or two later
        return owner is None or owner.token != self.lease.token

    def check(self) -> None:
        """Call this before whatever makes a change count."""
        if self.is_lost:
            raise JetlensError(
                f"Another process took over the writing of {self.subject} while this one was stalled, "
                "so this one's change was not made. Run it again."
            )


@contextmanager
def locked(folder: Path, wait: float, subject: Path | None = None) -> Iterator[Hold]:
    """Keep other writers out of the folder. The lock of a writer that was killed does not stay.

    Some cluster file systems have no `flock`. There the lock is a file that its holder keeps renewing, and
    that another process takes over once it has gone unrenewed for LEASE_SECONDS.
    """
    held: AbstractContextManager[object]
    lease = None
    try:
        try:
            held = FileLock(folder / LOCK, timeout=wait, fallback_to_soft=False).acquire()
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            lease = SoftFileLease(folder / LEASE, lease_duration=LEASE_SECONDS)
            held = lease.acquire(timeout=max(wait, 1.5 * LEASE_SECONDS))
    except Timeout:
        raise JetlensError(f"Another process is writing {subject or folder}. Wait for it to end.") from None
    hold = Hold(subject or folder, lease)
    with held:
        try:
            yield hold
        except (OSError, JetlensError):
            hold.check()  # whoever takes over clears this writer's files away
            raise


def files_in(folder: Path) -> list[str]:
    """Everything below a folder, relative to it, but folders that hold something. Links are not followed."""
    entries = [entry for entry in folder.rglob("*") if not is_folder(entry) or not any(entry.iterdir())]
    return sorted(entry.relative_to(folder).as_posix() for entry in entries)


def is_folder(entry: Path) -> bool:
    return entry.is_dir() and not entry.is_symlink()


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Delete these files of an atlas, and the subfolders that this leaves empty."""
    for name in names:
        if ".." in Path(name).parts:
            continue
        with suppress(JetlensError):
            inside(folder, name)
            (folder / name).unlink(missing_ok=True)
            remove_empty_parents(folder, name)


def remove_empty_parents(folder: Path, name: str) -> None:
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()
