"""The folder of an injection scan. It holds each finished hunt, so that a scan resumes, and the results."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from jetlens import stored_results
from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.search.limits.cls import CURVES
from jetlens.search.limits.injection import Point
from jetlens.search.limits.result import Limits, Workspace
from jetlens.store.folder import Hold, locked
from jetlens.stored_results import Result

_RESULTS = ("limits.json", "limits.pdf", "workspace.json", "workspaces/*.json")
_REQUEST = ("repeats", "signal_uncertainty", "luminosity", "acceptance")


@dataclass(frozen=True)
class ScanFolder:
    """`key` stands for the scan's data and settings. Each hunt carries it, and no other's is ever read."""

    path: Path
    key: str
    hold: Hold

    def has(self, point: Point) -> bool:
        return self._file(point).exists()

    def keep(self, hunt: Result) -> None:
        self.hold.check()
        stored_results.write(self._file((hunt["size"], hunt["repeat"])), hunt | {"scan": self.key})

    def hunt(self, point: Point) -> Result:
        found = stored_results.read(self._file(point))
        if found.get("scan") != self.key:
            raise JetlensError(
                f"{self._file(point)} belongs to another scan. Choose another folder, or pass --overwrite."
            )
        return found

    def clear_results(self) -> None:
        """Results that an interrupted scan left in place would pass for its own."""
        for pattern in _RESULTS:
            for path in list(self.path.glob(pattern)):
                path.unlink()

    def save(
        self,
        limits: Limits,
        workspaces: Mapping[Point, Workspace | None],
        draw: Callable[[Limits, Path], None],
    ) -> None:
        self.hold.check()
        named = {"workspaces/{}-{}.json".format(*point): each for point, each in workspaces.items()}
        for name, workspace in (named | {"workspace.json": limits.workspace}).items():
            if workspace is not None:
                (self.path / name).parent.mkdir(exist_ok=True)
                with replacing(self.path / name) as temporary:
                    temporary.write_text(json.dumps(workspace) + "\n", encoding="utf-8")
        content = {name: value for name, value in vars(limits).items() if name != "workspace"}
        content["table"] = limits.table.reset_index().to_dict("records")
        stored_results.write(self.path / "limits.json", content)
        if not limits.table.empty:
            with replacing(self.path / "limits.pdf") as temporary:
                draw(limits, temporary)

    def _file(self, point: Point) -> Path:
        return self.path / "hunts" / "{}-{}.json".format(*point)


@contextmanager
def claimed(path: Path, settings: dict[str, str], overwrite: bool) -> Iterator[ScanFolder]:
    """Make `path` this scan's, and keep any other out. Its hunts stay only if they are of the same scan."""
    if path.exists() and not path.is_dir():
        raise JetlensError(f"{path} is a file. Name a folder for the scan.")
    if not _settings_in(path) and any(not each.name.startswith(".") for each in path.glob("*")):
        raise JetlensError(f"{path} holds other files than a scan's. Choose a new or empty folder.")
    path.mkdir(parents=True, exist_ok=True)
    with locked(path, 0) as hold:
        hunts, earlier = list(path.glob("hunts/*.json")), _settings_in(path)
        changed = [name for name, value in settings.items() if earlier.get(name) != value]
        if overwrite:
            for each in hunts:
                each.unlink()
        elif hunts and changed:
            raise JetlensError(
                f"{path} holds {len(hunts)} hunts of a scan that differs in its {' and '.join(changed)}. "
                "Choose another folder, or pass --overwrite."
            )
        stored_results.write(path / "settings.json", settings)
        yield ScanFolder(path, hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16], hold)


def older_limits(path: Path, settings: dict[str, str]) -> Limits | None:
    """The folder's results, if the older statistic finished a scan of the same events and hunts there."""
    earlier = _settings_in(path)
    if not earlier or "statistic" in earlier or not (path / "limits.json").is_file():
        return None
    is_same = all(earlier.get(name, value) == value for name, value in settings.items())
    return read_limits(path) if is_same and settings["peak's width"] == "None" else None


def read_limits(path: Path) -> Limits:
    """The results of a finished scan, of this release or an earlier one."""
    if not (path / "limits.json").is_file():
        raise JetlensError(f"{path} holds no finished scan. Run it again with the same folder to resume it.")
    content, settings = stored_results.read(path / "limits.json"), _settings_in(path)
    # The first release kept these in other places.
    values = {
        "version": settings.get("version of jetlens", ""),
        "settings": {name: content.get(name) for name in _REQUEST},
        "input_hash": settings.get("data", ""),
        "signal_hash": settings.get("signal", ""),
    }
    values |= {each.name: content[each.name] for each in fields(Limits) if each.name in content}
    try:
        values |= {"signal_region": tuple(content["signal_region"]), "table": _table(content)}
        if (path / "workspace.json").exists():
            values["workspace"] = json.loads((path / "workspace.json").read_text(encoding="utf-8"))
        return Limits(**values)
    except (KeyError, TypeError, ValueError):
        raise JetlensError(f"The results in {path} are damaged. Run the scan again.") from None


def _table(content: Result) -> pd.DataFrame:
    if not content["table"]:
        return pd.DataFrame()
    table = pd.DataFrame(content["table"]).set_index("injected")
    table = table.astype(float).astype({"failed": int})
    # JSON has null both for a size that excludes nothing and for one whose repeats mostly failed.
    sound = 2 * table["failed"] < content.get("settings", content)["repeats"]
    table.loc[sound, list(CURVES)] = table.loc[sound, list(CURVES)].fillna(np.inf)
    return table


def _settings_in(path: Path) -> Result:
    with suppress(FileNotFoundError, JetlensError):  # a settings.json may be anyone's
        found = stored_results.read(path / "settings.json")
        if {"data", "signal", "version of jetlens"} <= found.keys():
            return found
    return {}
