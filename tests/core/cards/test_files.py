"""Saving, opening and ranking cards, and the command."""

import json
import shutil
import warnings
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jetlens as jl
from jetlens.cards import pages, saving
from jetlens.cards.card import Card

FIRST_FORMAT = Path(__file__).parents[2] / "released" / "95d89b5" / "card.json"
NASTY = r"$\broken{ $ {0} --> </title><script>alert(1)</script>"


def card(*arguments, **options):
    return jl.card(*arguments, variations=False, **options)


@pytest.fixture
def undrawn(monkeypatch):
    """A page is then only its card's name."""
    monkeypatch.setattr(pages, "write", lambda results, path: path.write_text(results.name))


def test_no_input_is_ever_replaced(probes, run_cli, tmp_path, undrawn):
    table = tmp_path / "mine.json"
    pd.DataFrame({"row": np.arange(len(probes)), "score": probes.column("tau21")}).to_csv(table, index=False)
    (tmp_path / "link.json").symlink_to(table)
    copied = probes.copy(tmp_path / "copy")
    jl.detectors.load("mass").save(tmp_path / "model")
    inputs = [table, copied.path / "manifest.json", tmp_path / "model" / "model.json"]
    before = [each.read_bytes() for each in inputs]

    made = card({"a": table, "b": tmp_path / "model"}, atlas=copied)
    for target in (*inputs, tmp_path / "link.json"):
        with pytest.raises(jl.JetlensError, match="would replace the input"):
            made.save(target.with_suffix(".pdf"), overwrite=True)
    status, _, error = run_cli("card", "--scores", table, "-o", tmp_path / "mine.pdf", "--overwrite")
    assert (status, "would replace the input" in error) == (1, True)
    assert [each.read_bytes() for each in inputs] == before
    for _ in range(2):
        made.save(copied.path / "card.pdf", overwrite=True)


@pytest.mark.parametrize("steps", range(3))
def test_a_kill_never_leaves_an_old_page_beside_a_new_json(tmp_path, monkeypatch, steps):
    def save(name):
        content = {"format": "jetlens card", "name": name}
        saving.write(tmp_path / "card.pdf", content, lambda path: path.write_text(name), [], True)

    def dying(operation):
        def step(path, *arguments, **options):
            if not path.name.startswith(".") or arguments:
                done.append(path)
                if len(done) > steps:
                    raise KeyboardInterrupt
            return operation(path, *arguments, **options)

        return step

    save("old")
    done = []
    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, dying(getattr(Path, name)))
    with pytest.raises(KeyboardInterrupt):
        save("new")
    page, name = tmp_path / "card.pdf", json.loads((tmp_path / "card.json").read_text())["name"]
    assert not page.exists() or page.read_text() == name


def test_one_card_takes_several_formats_and_another_is_refused(probes, tmp_path, undrawn):
    made = card("autoencoder", output=tmp_path / "card.pdf")
    Card.open(tmp_path / "card.pdf").save(tmp_path / "card.html")
    opened = Card.open(tmp_path / "card.json")
    assert (str(opened), opened.breadth("leptonic", 0.1).value) == (
        str(made),
        made.breadth("leptonic", 0.1).value,
    )
    with pytest.raises(jl.JetlensError, match="already exists"):
        card(lambda jets: 1 / 0, output=tmp_path / "card.png")
    with pytest.warns(jl.JetlensWarning, match="card.html was not drawn again"):
        card("autoencoder", "other").save(tmp_path / "card.pdf", overwrite=True)


def test_the_html_stands_alone_and_keeps_names_as_text(probes, tmp_path):
    tags, texts = [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes)))

        def handle_data(self, data):
            texts.append(data)

    noisy = [
        probes.column("score_autoencoder") + np.random.default_rng(seed).random(len(probes))
        for seed in (0, 1)
    ]
    made = jl.card({NASTY: lambda jets: -jets["tau21"], "seeds": noisy}, groups={"<i>": "?p"})
    Reader().feed(made.save(tmp_path / "card.html")[0].read_text("utf-8"))
    assert {tag for tag, _ in tags} == {
        "html",
        "meta",
        "title",
        "style",
        "div",
        "img",
        "details",
        "summary",
        "pre",
    }
    assert all(each["src"].startswith("data:") for tag, each in tags if tag == "img")
    headline = f"{NASTY}, <i>, at 1%\nBreadth {made.breadth().value:.4f}"
    assert any(text.startswith(headline) for text in texts)


def test_a_card_of_the_first_format_opens_and_is_drawn_again(tmp_path):
    stored = json.loads(FIRST_FORMAT.read_text("utf-8"))
    old = Card.open(shutil.copy(FIRST_FORMAT, tmp_path))
    assert old.results == stored
    assert old.breadth("all", 0.1).interval == stored["breadth"]["detector"]["flat"]["interval"]
    assert "first format" in str(old)
    assert old.save(tmp_path / "card.pdf")[0].read_bytes().startswith(b"%PDF")
    assert (tmp_path / "card.json").read_bytes() == FIRST_FORMAT.read_bytes()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("row,score", "not the JSON of a jetlens card"),
        ('{"format": "jetlens card", "version": 3}', "newer"),
        ('{"format": "jetlens card", "version": 2}', "not a whole card"),
        ('{"format": "jetlens card", "version": 1}', "not a whole card"),
    ],
)
def test_what_is_no_card_is_refused(tmp_path, content, cause):
    (tmp_path / "card.json").write_text(content)
    with pytest.raises(jl.JetlensError, match=cause):
        Card.open(tmp_path / "card.json")


def test_saved_cards_are_ranked_unless_they_were_measured_differently(probes, run_cli, tmp_path, undrawn):
    noise, signal = np.random.default_rng(0).normal(size=len(probes)), probes.labels == 1
    weak = card({"weak": noise + 0.5 * signal, "twin": noise + 0.51 * signal}).save(tmp_path / "weak")[1]
    strong = card(noise + 4 * signal, "strong").save(tmp_path / "strong")[1]
    table = Card.rank([weak, strong], "hadronic", 0.1)
    assert (table["detector"].iloc[0], table["ahead_of_next"].tolist()) == ("strong", [True, False, False])
    status, printed, _ = run_cli("card", weak, strong)
    assert (status, printed.index("strong") < printed.index("weak")) == (0, True)
    assert "not measured again" in run_cli("card", weak, strong, "--quick")[2]
    for other, cause in (
        (card("autoencoder", probes="probes-500"), "different probes"),
        (FIRST_FORMAT, "different probes"),
        (card("autoencoder", flat="mass"), "flat in mass"),
        (card("autoencoder", groups={"hadronic": "2p"}), "other samples"),
    ):
        with pytest.raises(jl.JetlensError, match=cause):
            Card.rank([strong, other])


def test_the_command_takes_several_detectors_and_trainings(probes, run_cli, tmp_path, undrawn):
    for seed in (1, 2):
        np.save(tmp_path / f"{seed}.npy", np.random.default_rng(seed).normal(probes.labels))
    seeds = f"mine={tmp_path / '1.npy'},{tmp_path / '2.npy'}"
    options = ["--detector", "autoencoder", "--group", "few=2p,photons", "-o", tmp_path]
    status, printed, error = run_cli("card", "--scores", seeds, *options)
    assert status == 0, error
    results = Card.open(tmp_path / "card.json").results
    assert [(each["name"], len(each["origins"])) for each in results["detectors"]] == [
        ("mine", 2),
        ("autoencoder", 1),
    ]
    assert (results["group"], "mean of 2 trainings" in printed) == ("few", True)
    assert "Give one of" in run_cli("card")[2]


@pytest.mark.slow
def test_an_onnx_file_becomes_a_card_in_one_command(probes, run_cli, tmp_path):
    import torch
    from particle_networks import Formula

    model, file = Formula(lambda x: -x[:, 0, 0]), tmp_path / "m.onnx"
    with warnings.catch_warnings(action="ignore"):  # The newer exporter needs a further package.
        torch.onnx.export(
            model, (torch.ones(3, 8, 1),), file, input_names=["x"], dynamic_axes={"x": [0]}, dynamo=False
        )
    probes.export(tmp_path / "mine.parquet", probes.labels == 0, constituents=True)
    options = ["--input", "x=pt_fraction", "--particles", 8, "--background", tmp_path / "mine.parquet"]
    status, printed, error = run_cli(
        "card", "--onnx", file, *options, "--name", NASTY, "-o", tmp_path / "out.pdf"
    )
    assert status == 0, error
    page, made = (tmp_path / "out.pdf").read_bytes(), Card.open(tmp_path / "out.json")
    assert (page[:4], page.count(b"/Type /Page "), made.results["name"]) == (b"%PDF", 4, NASTY)
    network = jl.detectors.Network(model, {"x": ["pt_fraction"]}, 8)
    assert made.breadth(flat=False).value == pytest.approx(card(network).breadth(flat=False).value)
    found = made.results["detectors"][0]
    assert (len(found["origins"][0]["sha256"]), len(found["variations"])) == (64, 4)
    assert made.results["background"]["efficiency"] == pytest.approx(0.01, abs=0.002)
    assert "cannot be told apart" in printed
