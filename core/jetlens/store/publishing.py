"""Making a new atlas, so that after a kill at any step the next command finds the old atlas or the new one.

Everything happens in the folder WORK of `<name>.partial`. The atlas grows there in a folder of its writer's
own, so that one whose lease was taken over spoils nothing. To be published it becomes `draft`, the old atlas
moves in beside it as `replaced`, and the draft takes its name. Once `replaced` exists the draft is complete,
so any process that finds it can finish the job.
"""

import json
import re
import shutil
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.files import refuse_existing, replacing
from jetlens.store.folder import (
    LEASE,
    LOCK,
    LOCK_WAIT_SECONDS,
    WORK,
    Hold,
    files_in,
    is_folder,
    locked,
    remove_empty_parents,
    remove_files,
)
from jetlens.store.index_folder import remove_index
from jetlens.store.location import staging_folder
from jetlens.store.manifest import FILE_NAME, FORMAT, inside, read_manifest
from jetlens.store.updating import clear_work

_DRAFT, _CHUNKS, _MOVES, _REPLACED = "draft", "chunks", "moves.json", "replaced"
_SAYS_IT_IS_AN_ATLAS = re.compile(rb'\s*\{\s*"format"\s*:\s*"%s"' % FORMAT.encode())


@dataclass(frozen=True)
class Draft:
    """An atlas in the making. Write it into `folder`, and then call `publish`."""

    output: Path
    overwrite: bool
    hold: Hold = field(default_factory=lambda: Hold(Path()))
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:8])

    @property
    def folder(self) -> Path:
        return _work(self.output) / f"{_DRAFT}-{self.token}"

    @property
    def chunks(self) -> Path:
        """A folder for finished pieces of work. Once it holds a JSON file, it outlives a failure."""
        return _work(self.output) / _CHUNKS

    def take_from_chunks(self, places: Mapping[str, str]) -> None:
        """Move files to their places in the atlas. After a kill, the next attempt moves them back."""
        self.hold.check()
        with replacing(_work(self.output) / _MOVES) as record:
            record.write_text(json.dumps(places), encoding="utf-8")
        for name, place in places.items():
            (self.folder / place).parent.mkdir(exist_ok=True)
            (self.chunks / name).rename(self.folder / place)

    def publish(self) -> None:
        self.hold.check()
        _refuse_to_replace(self.output, self.overwrite)
        work = _work(self.output)
        if _is_vacant(self.output):
            self.folder.rename(work / _DRAFT)
            (work / _REPLACED).mkdir()
        else:
            with locked(self.output, LOCK_WAIT_SECONDS) as old:
                clear_work(self.output)
                old.check()
                self.hold.check()
                self.folder.rename(work / _DRAFT)
                self.output.rename(work / _REPLACED)
        _finish(self.output)


def check_output(output: Path, overwrite: bool) -> None:
    """Call this before a long computation, which would otherwise be refused only at its end."""
    recover(output)
    _refuse_to_replace(output, overwrite)


@contextmanager
def drafting(output: Path, overwrite: bool) -> Iterator[Draft]:
    """Yield an empty draft of the atlas `output`, with whatever chunks an earlier attempt finished."""
    check_output(output, overwrite)
    work = _work(output)
    if work.parent.exists() and not work.is_dir() and not _is_vacant(work.parent):
        raise JetlensError(f"{work.parent} is in the way, and is not an unfinished atlas. Move it away.")
    work.mkdir(parents=True, exist_ok=True)
    with _holding(output, 0) as hold:
        draft = Draft(output.resolve(), overwrite, hold)
        try:
            _give_back_to_chunks(work)
            _remove_drafts(work)
            draft.folder.mkdir()
            draft.chunks.mkdir(exist_ok=True)
            yield draft
        except BaseException:
            if hold.is_lost:
                shutil.rmtree(draft.folder, ignore_errors=True)
            elif not (work / _REPLACED).exists() and not any(draft.chunks.glob("*.json")):
                _empty(work)
            raise


def recover(output: Path) -> None:
    """Finish publishing an atlas, if the process that began to was killed."""
    if output.resolve().name and (_work(output) / _REPLACED).is_dir():
        try:
            with _holding(output, LOCK_WAIT_SECONDS):
                if (_work(output) / _REPLACED).is_dir():
                    _finish(output.resolve())
        except OSError as error:
            if not (output / FILE_NAME).exists():
                raise JetlensError(
                    f"{output} is complete in {_work(output) / _DRAFT}, but cannot be moved into place: "
                    f"{error.strerror or error}. Open it as a user who may write there."
                ) from error


def _work(output: Path) -> Path:
    return staging_folder(output) / WORK


@contextmanager
def _holding(output: Path, wait: float) -> Iterator[Hold]:
    """Lock the work folder, and remove it afterwards if nothing in it is left to resume."""
    work = _work(output)
    try:
        with locked(work, wait, output) as hold:
            try:
                yield hold
            finally:
                if _is_vacant(work):
                    (work / LOCK).unlink(missing_ok=True)
    finally:
        with suppress(OSError):
            work.rmdir()
            work.parent.rmdir()


def _remove_drafts(work: Path) -> None:
    for draft in list(work.glob(f"{_DRAFT}*")):
        shutil.rmtree(draft, ignore_errors=True)


def _empty(work: Path) -> None:
    _remove_drafts(work)
    shutil.rmtree(work / _CHUNKS, ignore_errors=True)
    for file in (work / _MOVES, *work.glob(".tmp-*")):
        file.unlink(missing_ok=True)


def _give_back_to_chunks(work: Path) -> None:
    record = work / _MOVES
    if not record.is_file():
        return
    for draft in filter(is_folder, work.glob(f"{_DRAFT}*")):
        for name, place in json.loads(record.read_bytes()).items():
            moved = inside(draft, place)
            if moved.is_file():
                moved.rename(inside(work / _CHUNKS, name))
    record.unlink()


def _finish(output: Path) -> None:
    """Every step here can be done again, so a kill at any of them does no harm."""
    work = _work(output)
    if (work / _DRAFT).exists():
        if not _is_vacant(output):
            raise JetlensError(f"{output} is in the way of the finished atlas {work / _DRAFT}. Move it away.")
        remove_files(output, (LOCK, LEASE))
        (work / _DRAFT).rename(output)
    _empty(work)
    _dissolve(work / _REPLACED, output)


def _dissolve(old: Path, output: Path) -> None:
    """Delete the old atlas's own files, and move the user's to the same places in the new one."""
    remove_files(old, (LOCK, LEASE))
    remove_index(old)
    # Without its manifest, there is no telling which files are whose.
    with suppress(JetlensError):
        own = read_manifest(old).own_files
        for name in set(files_in(old)) - own - {FILE_NAME}:
            with suppress(OSError):
                (output / name).parent.mkdir(parents=True, exist_ok=True)
                if not ((output / name).exists() or (output / name).is_symlink()):
                    (old / name).rename(output / name)
                    remove_empty_parents(old, name)
        remove_files(old, [*own, FILE_NAME])
    if all((old / name).is_dir() and not (old / name).is_symlink() for name in files_in(old)):
        shutil.rmtree(old)
        return
    aside = old.rename(output.with_name(f"{output.name}.replaced-{uuid.uuid4().hex[:8]}"))
    message = f"The old {output.name} held files that jetlens cannot prove are its own. They are in {aside}."
    warnings.warn(message, JetlensWarning, stacklevel=2)


def _refuse_to_replace(output: Path, overwrite: bool) -> None:
    """Only an atlas, or an empty folder, is ever replaced."""
    if _is_vacant(output):
        return
    refuse_existing(output, overwrite)
    if not _is_atlas(output):
        raise JetlensError(
            f"{output} is not an atlas, so --overwrite will not replace it. Choose another name."
        )


def _is_vacant(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return all(entry.name in (LOCK, LEASE) for entry in folder.iterdir())


def _is_atlas(folder: Path) -> bool:
    """True also for an atlas of a newer version, or one whose manifest was cut short."""
    try:
        text = (folder / FILE_NAME).read_bytes()
        return bool(_SAYS_IT_IS_AN_ATLAS.match(text)) or json.loads(text)["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False
