"""The weights, atlases and study results that ship with jetlens."""

from pathlib import Path

_ROOT = Path(__file__).parent

EMBEDDERS = _ROOT / "embedders"
DETECTORS = _ROOT / "detectors"
ATLASES = _ROOT / "atlases"
KINDS = _ROOT / "kinds"
PRIORS = _ROOT / "priors"
SAMPLES = _ROOT / "samples"
STUDIES = _ROOT / "studies"


def names(kind: Path) -> list[str]:
    """What is shipped in one of the folders above."""
    return sorted(entry.name for entry in kind.glob("[!.]*") if entry.is_dir())


def sample_names() -> list[str]:
    """The shipped tables of events."""
    return sorted(entry.stem for entry in SAMPLES.glob("*.parquet"))
