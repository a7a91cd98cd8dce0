"""Adding to a finished atlas, so that a kill, a full disk or a second writer leaves it whole.

New files are written in the atlas's folder WORK. A journal then lists them, and the files that they replace.
They move into place, and the manifest is replaced last. Whatever the journal lists and the manifest does
not is then deleted, by this writer or, after a kill, by the next.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.store.folder import (
    LOCK_WAIT_SECONDS,
    WORK,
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
        with locked(folder, LOCK_WAIT_SECONDS):
            manifest = read_manifest(folder)
            if manifest.id != atlas_id:
                raise JetlensError(f"{folder} was rebuilt since it was opened. Open it again.")
            clear_work(folder)
            before, new = manifest.own_files, inside(folder, f"{WORK}/{_NEW}")
            try:
                new.mkdir(parents=True)
                yield new, manifest
                _commit(folder, new, manifest, before)
            finally:
                with suppress(OSError):
                    clear_work(folder)
    except OSError as error:
        raise JetlensError(
            f"Could not write to {folder}: {error.strerror or error}. It is unchanged. "
            "Check the free space and permissions, and try again."
        ) from error


def clear_work(folder: Path) -> None:
    """Delete what the last addition replaced or, if it did not finish, what it wrote. Hold the lock."""
    if is_folder(folder / WORK):
        with suppress(FileNotFoundError, ValueError, JetlensError):
            listed = set(json.loads((folder / WORK / _JOURNAL).read_bytes()))
            remove_files(folder, listed - read_manifest(folder).own_files)
        shutil.rmtree(folder / WORK)


def _commit(folder: Path, new: Path, manifest: Manifest, before: set[str]) -> None:
    places = {name: inside(folder, name) for name in files_in(new)}
    write_manifest(new, manifest)
    with replacing(folder / WORK / _JOURNAL) as journal:
        journal.write_text(json.dumps([*places, *(before - manifest.own_files)]), encoding="utf-8")
    for name, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        (new / name).rename(place)
    (new / FILE_NAME).replace(folder / FILE_NAME)
