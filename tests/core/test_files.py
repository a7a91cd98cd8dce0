"""Replacing files."""

from pathlib import Path

import pytest

from jetlens.errors import JetlensError
from jetlens.files import refuse_own_input, replacing_together


def test_at_no_step_does_an_old_file_lie_beside_a_new_one(tmp_path, monkeypatch):
    paths, seen = [tmp_path / name for name in ("card.pdf", "card.json", "card.txt")], []
    for path in paths:
        path.write_text("old")

    def watched(step):
        def run(*arguments, **options):
            step(*arguments, **options)
            seen.append({path.read_text() for path in paths if path.exists()})

        return run

    for name in ("unlink", "replace"):
        monkeypatch.setattr(Path, name, watched(getattr(Path, name)))
    with replacing_together(paths) as temporaries:
        for temporary in temporaries:
            temporary.write_text("new")
    assert seen[0] == {"old"} and all(len(contents) == 1 for contents in seen)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "new")


def test_a_failure_leaves_the_old_files(tmp_path):
    paths = [tmp_path / "card.pdf", tmp_path / "card.json"]
    for path in paths:
        path.write_text("old")
    with pytest.raises(FileNotFoundError), replacing_together(paths) as (page, _):
        page.write_text("new")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


def test_an_input_is_known_through_a_link(tmp_path):
    scores, link = tmp_path / "scores.json", tmp_path / "link"
    scores.write_text("[]")
    link.symlink_to(scores)
    refuse_own_input([tmp_path / "card.json", scores], ["probes", tmp_path])
    with pytest.raises(JetlensError, match="would replace the input"):
        refuse_own_input([scores], [link])
