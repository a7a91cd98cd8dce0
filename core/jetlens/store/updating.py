"""Adding to a finished atlas, so that a kill, a full disk or a second writer leaves it whole.

New files are written in the atlas's folder WORK. A journal then lists them, and the files that they replace.
They move into place, and the manifest is replaced last. Whatever the journal lists and the manifest does
not is then deleted, by this writer or, after a kill, by the next.

Each writer has a folder of its own in WORK, which the next one clears away before it reads the manifest. So a
writer whose lease was taken over has no manifest left to move into place.
"""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.store.folder import (
    LOCK_WAIT_SECONDS,
    WORK,
    Hold,
    check_writable,
    files_in,
    is_folder,
    locked,
    remove_files,
)
from jetlens.store.manifest import FILE_NAME, Manifest, inside, read_manifest, write_manifest

_NEW, _JOURNAL = "new", "journal.json"


@contextmanager
def updating(folder: Path, atlas_id: str) -> Iterator[tuple[Path, Manifest]]:
    """Yield a folder to write new files in, under fresh names, and the current manifest to enter them in."""
    check_writable(folder)
    try:
        with locked(folder, LOCK_WAIT_SECONDS) as hold:
            clear_work(folder)
            manifest = read_manifest(folder)
            if manifest.id != atlas_id:
                raise JetlensError(f"{folder} was rebuilt since it was opened. Open it again.")
            before, new = manifest.own_files, inside(folder, f"{WORK}/{_NEW}-{uuid.uuid4().hex[:8]}")
            try:
                new.mkdir(parents=True)
                yield new, manifest
                _commit(folder, new, manifest, before, hold)
            finally:
                with suppress(OSError):
                    if hold.is_lost:
                        shutil.rmtree(new)
                    else:
                        clear_work(folder)
    except OSError as error:
        raise JetlensError(
            f"Could not write to {folder}: {error.strerror or error}. It is unchanged. "
            "Check the free space and permissions, and try again."
        ) from error


def clear_work(folder: Path) -> None:
    """Delete what the last addition replaced or, if it did not finish, what it wrote. Hold the lock."""
    if is_folder(folder / WORK):
        for new in filter(is_folder, (folder / WORK).glob(f"{_NEW}-*")):
            (new / FILE_NAME).unlink(missing_ok=True)
        with suppress(FileNotFoundError, ValueError, JetlensError):
            listed = set(json.loads((folder / WORK / _JOURNAL).read_bytes()))
            remove_files(folder, listed - read_manifest(folder).own_files)
        shutil.rmtree(folder / WORK)


def _commit(folder: Path, new: Path, manifest: Manifest, before: set[str], hold: Hold) -> None:
    places = {name: inside(folder, name) for name in files_in(new)}
    write_manifest(new, manifest)
    hold.check()
    with replacing(folder / WORK / _JOURNAL) as journal:
        journal.write_text(json.dumps([*places, *(before - manifest.own_files)]), encoding="utf-8")
    for name, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        (new / name).rename(place)
    (new / FILE_NAME).replace(folder / FILE_NAME)
