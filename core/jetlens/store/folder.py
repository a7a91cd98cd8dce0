"""Changing an atlas's folder so that a kill, a full disk or a second writer leaves it whole.

A new atlas grows in `<name>.partial` and is renamed when complete. An addition writes new files and
then replaces the manifest. Both hold a lock, which the operating system frees if the process dies.
"""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

import jetlens_pretrained as pretrained
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing
from jetlens.store.manifest import (
    FILE_NAME,
    FORMAT,
    Manifest,
    inside,
    named_paths,
    read_manifest,
    write_manifest,
)

MAIN_TABLE = "jets.parquet"
WORK = ".work"
LOCK = ".lock"
LOCK_WAIT_SECONDS = 120.0

_MOVES = f"{WORK}/moves"
_OWN_ENTRIES = (FILE_NAME, MAIN_TABLE, "columns", "constituents", "models", WORK, LOCK)
_ADDED_NAME = re.compile(r"\.tmp-.*|.*-[0-9a-f]{8}(\.parquet)?")


def staging_folder(output: Path) -> Path:
    output = output.resolve()
    return output.with_name(f"{output.name}.partial")


def fresh_name(subfolder: str, name: str, suffix: str = "", token: str | None = None) -> str:
    """A path that no manifest names yet, with as much of a user's name as is safe in one."""
    return f"{subfolder}/{re.sub(r'[^A-Za-z0-9_]+', '_', name)[:60]}-{token or uuid.uuid4().hex[:8]}{suffix}"


def check_output(output: Path, overwrite: bool) -> None:
    """Only an atlas, or an empty folder, is ever replaced."""
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    refuse_existing(output, overwrite)
    if not _is_atlas(output):
        raise JetlensError(
            f"{output} is not an atlas, so --overwrite will not replace it. Choose another name."
        )


@contextmanager
def creating(output: Path, overwrite: bool) -> Iterator[Path]:
    """Yield the folder to write a new atlas in, which becomes `output` if the block succeeds.

    What the block keeps under WORK is no part of the atlas. If that includes a finished chunk, it outlives
    a failure, for the next attempt to find.
    """
    check_output(output, overwrite)
    staging = staging_folder(output)
    if staging.exists() and not (staging / WORK).is_dir() and {*staging.iterdir()} - {staging / LOCK}:
        raise JetlensError(f"{staging} is in the way, and is not an unfinished atlas. Move it away.")
    (staging / WORK).mkdir(parents=True, exist_ok=True)
    with _locked(staging, 0):
        _move_back(staging)
        for entry in list(staging.iterdir()):
            if entry.name not in (WORK, LOCK):
                _remove(entry)
        try:
            yield staging
            _publish(staging, output.resolve(), overwrite)
        except BaseException:
            if not any((staging / WORK).glob("*.json")):
                shutil.rmtree(staging, ignore_errors=True)
            raise


def move_from_work(staging: Path, moves: dict[str, str]) -> None:
    """Move files from WORK to their places in the atlas. After a kill, the next attempt moves them back."""
    with replacing(staging / _MOVES) as record:
        record.write_text(json.dumps(moves), encoding="utf-8")
    for name, place in moves.items():
        (staging / WORK / name).rename(staging / place)


def _move_back(staging: Path) -> None:
    if (record := staging / _MOVES).is_file():
        for name, place in json.loads(record.read_bytes()).items():
            if (moved := inside(staging, place)).is_file():
                moved.rename(inside(staging / WORK, name))
        record.unlink()


@contextmanager
def updating(folder: Path, atlas_id: str) -> Iterator[Manifest]:
    """Yield the current manifest to edit. Files written under fresh names count only once it is saved."""
    check_writable(folder)
    with _locked(folder, LOCK_WAIT_SECONDS):
        manifest = read_manifest(folder)
        if manifest["id"] != atlas_id:
            raise JetlensError(f"{folder} was rebuilt since it was opened. Open it again.")
        try:
            yield manifest
            write_manifest(folder, manifest)
        except OSError as error:
            raise JetlensError(
                f"Could not write to {folder}: {error.strerror or error}. It is unchanged. "
                "Check the free space and permissions, and try again."
            ) from error
        finally:
            _sweep(folder)


def check_writable(folder: Path) -> None:
    if pretrained.ATLASES.resolve() in folder.resolve().parents:
        raise JetlensError(
            f"{folder.name!r} ships with jetlens and is never changed. "
            "Work on a copy: pass --output NEW.atlas, or call atlas.copy('NEW.atlas')."
        )


@contextmanager
def _locked(folder: Path, wait: float) -> Iterator[None]:
    try:
        held = FileLock(folder / LOCK, timeout=wait).acquire()
    except Timeout:
        raise JetlensError(f"Another process is writing {folder}. Wait for it to finish.") from None
    with held:
        yield


def _is_atlas(folder: Path) -> bool:
    """True also for an atlas of a newer version, or one whose manifest was cut short."""
    try:
        return json.loads((folder / FILE_NAME).read_bytes())["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return (folder / FILE_NAME).is_file() and (folder / MAIN_TABLE).is_file()


def _publish(staging: Path, output: Path, overwrite: bool) -> None:
    check_output(output, overwrite)
    for leftover in list(staging.rglob(".tmp-*")):
        leftover.unlink(missing_ok=True)
    replaces = _is_atlas(output)
    previous = output.with_name(f"{output.name}.replaced-{uuid.uuid4().hex[:8]}")
    with _locked(output, LOCK_WAIT_SECONDS) if replaces else nullcontext():
        if replaces:
            output.rename(previous)
        staging.rename(output)
    shutil.rmtree(output / WORK, ignore_errors=True)
    if replaces:
        for entry in list(previous.iterdir()):
            if entry.name not in _OWN_ENTRIES:  # The user's own notes and plots stay where they were.
                entry.rename(output / entry.name)
        shutil.rmtree(previous, ignore_errors=True)


def _sweep(folder: Path) -> None:
    """Remove what was replaced, and what a failed or killed writer left behind."""
    with suppress(OSError, JetlensError):
        named = named_paths(read_manifest(folder))
        entries = [entry for kind in ("columns", "models") for entry in inside(folder, kind).glob("*")]
        for entry in [*entries, *folder.glob(".tmp-*")]:
            if f"{entry.parent.name}/{entry.name}" not in named and _ADDED_NAME.fullmatch(entry.name):
                _remove(entry)


def _remove(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink()
