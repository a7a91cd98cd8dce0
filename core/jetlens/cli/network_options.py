"""The options that describe an ONNX network, for every command that runs one."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jetlens.cli.options import listed, pairs
from jetlens.cli.slips import existing_file
from jetlens.errors import JetlensError

if TYPE_CHECKING:
    from jetlens.detectors.network.images import JetImage
    from jetlens.detectors.network.network import Network


def _option(text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Your own network", **settings)


Onnx = Annotated[Path | None, _option("A network in an ONNX file.", "--onnx", callback=existing_file)]
Preprocess = Annotated[
    Path | None,
    _option("The preprocess.json that weaver wrote with it.", "--preprocess", callback=existing_file),
]
Padding = Annotated[
    str | None, _option("weaver's pad_mode in training: wrap or constant. Default: wrap.", "--padding")
]
Inputs = Annotated[
    list[str] | None,
    _option(
        "Without --preprocess: an input, as NAME=FEATURE,FEATURE, NAME=image or "
        "'NAME=image(pixels=40,rotate=true)'. Repeatable.",
        "--input",
    ),
]
Fill = Annotated[
    list[str] | None,
    _option("What stands in for a variable that the jets lack: NAME=FEATURE or NAME=NUMBER.", "--fill"),
]
Order = Annotated[
    str | None, _option("The particles' order: pt, slot or another feature. Default: pt, or slot.", "--order")
]
Particles = Annotated[
    int | None, _option("With --input: the particles that it reads. Default: 128.", "--particles", min=1)
]
ChannelsFirst = Annotated[
    bool, _option("With --input: shapes are (jets, features, particles).", "--channels-first")
]
SignalClasses = Annotated[
    list[str] | None, _option("The classes whose probability is the score: 3, 0-14 or 'label_H*'.", "--class")
]
Against = Annotated[
    list[str] | None, _option("The classes to compare them with. Default: all the others.", "--against")
]
Logits = Annotated[
    bool | None,
    _option("Whether it stops before its softmax. Default: it does not.", "--logits/--probabilities"),
]
ReconstructionError = Annotated[
    str | None, _option("Score an autoencoder by this error: mse or chamfer.", "--reconstruction")
]
ClassNames = Annotated[
    list[str] | None, _option("The names of the classes in order, if no file gives them.", "--class-names")
]
ScoreOutput = Annotated[str | None, _option("Which of several outputs gives the score.", "--score-output")]
Latent = Annotated[str | None, _option("An output to add to the atlas as a map.", "--latent")]
BatchSize = Annotated[int | None, _option("Jets in one call. Default: 64.", "--batch-size", min=1)]
Device = Annotated[str | None, _option("cpu, cuda or cuda:N. Default: cpu.", "--device")]


@dataclass(frozen=True)
class NetworkOptions:
    """A command declares the options above under these names, and calls `of(locals()).network()`."""

    onnx: Path | None = None
    preprocess: Path | None = None
    padding: str | None = None
    inputs: list[str] | None = None
    fill: list[str] | None = None
    order: str | None = None
    particles: int | None = None
    channels_first: bool = False
    signal_classes: list[str] | None = None
    against: list[str] | None = None
    logits: bool | None = None
    reconstruction: str | None = None
    class_names: list[str] | None = None
    score_output: str | None = None
    latent: str | None = None
    batch_size: int | None = None
    device: str | None = None

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> NetworkOptions:
        """Pick these options from all of a command's arguments."""
        return cls(**{each.name: arguments[each.name] for each in fields(cls) if each.name in arguments})

    def network(self) -> Network | None:
        """The detector that the options describe, or None if none of them was given."""
        from jetlens.detectors.network.network import Network

        if self.onnx is None:
            if self != NetworkOptions():
                raise JetlensError("--preprocess, --device and the other options of a network need --onnx.")
            return None
        given = {"score": self._score(), "latent": self.latent, "batch_size": self.batch_size}
        options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        options |= {"device": self.device, "order": self.order, "class_names": listed(self.class_names)}
        options["fill"] = {name: _value(text) for name, text in pairs(self.fill, "--fill").items()}
        if self.preprocess is not None:
            if self.inputs or self.particles or self.channels_first:
                raise JetlensError(
                    "--preprocess describes the inputs. Leave out --input, --particles and --channels-first."
                )
            return Network.from_weaver(
                self.onnx, self.preprocess, padding=self.padding, logits=self.logits, **options
            )
        if not self.inputs or self.padding:
            raise JetlensError(
                "Say what the network reads: either --preprocess with the file that weaver wrote, which "
                "--padding goes with, or --input NAME=FEATURE,FEATURE for each of its inputs."
            )
        if self.logits is not None and not (self.signal_classes or self.against):
            raise JetlensError("--logits and --probabilities describe classes. Choose some with --class.")
        return Network(
            self.onnx, self._inputs(), self.particles, channels_first=self.channels_first, **options
        )

    def _score(self) -> Any:
        from jetlens.detectors.network.outputs import Classes, Output, Reconstruction

        if self.reconstruction is not None:
            if self.signal_classes or self.against:
                raise JetlensError("--reconstruction and --class each make the score. Give only one.")
            return Reconstruction(error=self.reconstruction, output=self.score_output or 0)
        if self.signal_classes or self.against:
            sides = (listed(side) or None for side in (self.signal_classes, self.against))
            return Classes(*sides, logits=self.logits, output=self.score_output or 0)
        return None if self.score_output is None else Output(self.score_output)

    def _inputs(self) -> dict[str, Any]:
        """`mask=mask` has no axis of features, as the lone name has none in Python. `mask=mask,` has one."""
        inputs: dict[str, Any] = {}
        for entry in self.inputs or []:
            name, _, text = map(str.strip, entry.partition("="))
            if not name or not listed([text]) or name in inputs:
                raise JetlensError(f"Cannot use --input {entry!r}. Write NAME=FEATURE,FEATURE, once a name.")
            image = re.fullmatch(r"image(?:\((.*)\))?", text)
            if image:
                inputs[name] = _image(image[1] or "")
            else:
                inputs[name] = text if text in ("mask", "padding") else listed([text])
        return inputs


def _image(text: str) -> JetImage:
    """
    >>> image = _image("pixels=40, flip=true, channels=charged+neutral")
    >>> image.pixels, image.flip, image.channels
    (40, True, ('charged', 'neutral'))
    """
    from jetlens.detectors.network.images import JetImage

    defaults = {each.name: each.default for each in fields(JetImage)}
    options: dict[str, Any] = {}
    for name, value in pairs([text], "--input").items():
        if name not in defaults:
            raise JetlensError(f"An image has no option {name!r}. Choose from {', '.join(defaults)}.")
        if isinstance(defaults[name], bool):
            if value.lower() not in ("true", "false"):
                raise JetlensError(f"An image's {name} is true or false, not {value!r}.")
            options[name] = value.lower() == "true"
        else:
            options[name] = value.split("+") if name == "channels" else _value(value)
    return JetImage(**options)


def _value(text: str) -> int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text
