"""The rules by which a network's outputs become a score."""

import fnmatch
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from jetlens.arrays import as_floats
from jetlens.detectors.network.layout import Layout
from jetlens.detectors.network.session import required_arguments
from jetlens.errors import JetlensError

Key = int | str
# Half precision rounds each probability by up to this much.
_SUM_TOLERANCE = 1e-2
# The logits of so many different jets never all add up to 1 within that tolerance by chance.
_ENOUGH_JETS = 4


@dataclass
class Batch:
    """What went into the network for some jets, and what came out."""

    inputs: dict[str, np.ndarray]
    mask: np.ndarray
    returned: Any
    layers: Mapping[str, Any]
    layouts: Mapping[str, Layout]
    class_names: Sequence[str]
    as_native: Callable[[np.ndarray], Any]

    def output(self, key: Key | None) -> np.ndarray:
        """An output by its name or position, or an inner layer's by its name. None is the only output."""
        return self._as_array(self._chosen(self._outputs(), key), key)

    def classes(self, key: Key | None) -> tuple[np.ndarray, Sequence[str]]:
        """A classifier's output, and the names of its classes."""
        outputs = self._outputs()
        # The converters of scikit-learn and of boosted trees put the predicted label first.
        first, *others = outputs
        is_label = isinstance(outputs[first], np.ndarray) and outputs[first].dtype.kind in "iuOU"
        if key in (None, 0) and is_label and len(others) == 1:
            key = others[0]
        chosen = self._chosen(outputs, key)
        labels = list(map(str, chosen[0])) if _is_zipped(chosen) else []
        return self._as_array(chosen, key), self.class_names or labels

    def _outputs(self) -> Mapping[Any, Any]:
        returned = self.returned
        if isinstance(returned, Mapping):
            return returned
        is_several = isinstance(returned, tuple | list) and not _is_zipped(returned)
        # A plain function may give a list with a number for each jet.
        values = returned if is_several and not all(map(np.isscalar, returned)) else [returned]
        return dict(zip(getattr(returned, "_fields", range(len(values))), values, strict=True))

    def _chosen(self, outputs: Mapping[Any, Any], key: Key | None) -> Any:
        keys = list(outputs)
        if key is None and len(keys) == 1:
            key = keys[0]
        if key not in keys and isinstance(key, int) and -len(keys) <= key < len(keys):
            key = keys[key]
        if key not in keys and key not in self.layers:
            cause = "several outputs" if key is None else f"no output or layer {key!r}"
            layers = " The layers of a scripted, traced, frozen or exported module cannot be read."
            raise JetlensError(
                f"The network has {cause}. Choose one of {', '.join(map(repr, keys))}, as in "
                f"Output({keys[0]!r}) or Classes(1, output={keys[0]!r})." + layers * isinstance(key, str)
            )
        return outputs[key] if key in keys else self.layers[str(key)]

    def _as_array(self, output: Any, key: Key | None) -> np.ndarray:
        if _is_zipped(output):
            output = [[jet[label] for label in output[0]] for jet in output]
        array = as_floats(output, "The network's output" if key is None else f"The output {key!r}")
        if array.shape[:1] != (len(self.mask),):
            raise JetlensError(
                f"The network's output has shape {array.shape} for {len(self.mask)} jets. Its first axis "
                "must run over the jets: check the order of the axes, and channels_first."
            )
        return array.astype(np.float64)


def _is_zipped(output: Any) -> bool:
    """Whether it is a dictionary of the classes' probabilities for each jet, as ONNX's ZipMap gives."""
    return isinstance(output, list) and len(output) > 0 and all(isinstance(jet, Mapping) for jet in output)


@dataclass(frozen=True)
class Output:
    """A score that is one of a network's outputs as it is, such as a log likelihood ratio.

    key     The output's name or position, or the name of a layer inside a torch module. Leave it out if there
            is only one output.
    column  Which value to take, counted from 0, of an output that has several for each jet.

    Give it to `Network` as `score` or `latent`.

    >>> import jetlens as jl
    >>> jets = jl.Jets.from_padded([[[30, 0, 0], [10, 0.1, 0]]])
    >>> jl.detectors.Network(lambda x: x, {"x": "pt"}, 2, score=Output(column=1)).score_samples(jets)
    array([10.])
    """

    key: Key | None = None
    column: int | None = None

    def __call__(self, batch: Batch) -> np.ndarray:
        values = batch.output(self.key)
        if self.column is None:
            return values
        if values.ndim != 2 or not -values.shape[1] <= self.column < values.shape[1]:
            raise JetlensError(
                f"The output has shape {values.shape}, with no column {self.column}. Columns count from 0."
            )
        return values[:, self.column]


@dataclass(frozen=True)
class Classes:
    """A score that is the probability of some classes against others: P(signal) / (P(signal) + P(against)).

    signal   A class or a list of classes: by number from 0, by a range such as "161-187", or by a name in
             which `*` stands for any text. Left out, it is every class but those of `against`.
    against  The classes to compare with, in the same way. Left out, it is all the others.
    logits   True if the network stops before its softmax. Otherwise its outputs must add up to 1, unless
             False vouches that they are probabilities. Outputs that contradict this are refused.
    output   The name or position of the output that holds the classes, if there are several.

    Give it to `Network` as `score`.

    >>> import jetlens as jl
    >>> jets = jl.Jets.from_padded([[[50, 0, 0], [30, 0.1, 0], [20, 0.2, 0]]])
    >>> network = jl.detectors.Network(lambda x: x, {"x": "pt_fraction"}, 3, score=Classes(2, against=1))
    >>> network.score_samples(jets).round(3)
    array([0.4])
    """

    signal: Key | Sequence[Key] | None = None
    against: Key | Sequence[Key] | None = None
    _: KW_ONLY
    logits: bool | None = None
    output: Key | None = None

    def __repr__(self) -> str:
        """A card and a manifest show it, so it has only what was given."""
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"Classes({', '.join(given)})"

    def __call__(self, batch: Batch) -> np.ndarray:
        values, names = batch.classes(self.output)
        if values.ndim != 2 or values.shape[1] < 2:
            raise JetlensError(
                f"The output has shape {values.shape}, where classes need (jets, 2 or more). If it is the "
                "score itself, name no class."
            )
        signal, against = self._sides(names, values.shape[1])
        if not self.logits:
            self._require_probabilities(values, signal | against)
            first, second = values[:, signal].sum(axis=1), values[:, against].sum(axis=1)
            return first / (first + second)
        _refuse_probabilities(values)
        return np.exp(logsumexp(values[:, signal], axis=1) - logsumexp(values[:, signal | against], axis=1))

    def _sides(self, names: Sequence[str], count: int) -> tuple[np.ndarray, np.ndarray]:
        signal, against = (_chosen(side, names, count) for side in (self.signal, self.against))
        if self.signal is None:
            signal = ~against
        elif self.against is None:
            against = ~signal
        if (signal & against).any() or not (signal.any() and against.any()):
            raise JetlensError(f"{self} needs at least one class on each side, and none on both.")
        return signal, against

    def _require_probabilities(self, values: np.ndarray, used: np.ndarray) -> None:
        off = self.logits is None and (np.abs(values.sum(axis=1) - 1) > _SUM_TOLERANCE).any()
        if off or (values[:, used] < 0).any():
            raise JetlensError(
                "The network's outputs are not probabilities that add up to 1. If it stops before its "
                "softmax, pass logits=True (--logits). If they are probabilities all the same, pass "
                "logits=False (--probabilities)."
            )


def _refuse_probabilities(values: np.ndarray) -> None:
    tolerance = _SUM_TOLERANCE if len(np.unique(values, axis=0)) >= _ENOUGH_JETS else 1e-6
    if (values >= 0).all() and (np.abs(values.sum(axis=1) - 1) <= tolerance).all():
        raise JetlensError(
            "The network's outputs are probabilities already, which add up to 1, and a second softmax would "
            "distort them. Leave out logits=True (--logits)."
        )


@dataclass(frozen=True)
class Reconstruction:
    """A score that says how badly an autoencoder reproduces one of its inputs.

    input   The name of that input. By default it is the first.
    error   "mse" is the mean squared error over a jet's particles and their features, without the padding, or
            over the pixels of an image. "chamfer" ignores the particles' order: it is the mean squared
            distance from each particle to the nearest on the other side, summed over both directions. If the
            output has the input's shape, its padding is left out too.
    output  The name or position of the output that holds the reconstruction, if there are several.

    Give it to `Network` as `score`.

    >>> import jetlens as jl
    >>> jets = jl.Jets.from_padded([[[30, 0, 0], [10, 0.1, 0]]])
    >>> jl.detectors.Network(lambda x: x + 2, {"x": ["pt"]}, 8, score=Reconstruction()).score_samples(jets)
    array([4.])
    """

    input: str | None = None
    _: KW_ONLY
    error: str = "mse"
    output: Key | None = None

    def __post_init__(self) -> None:
        if self.error not in ("mse", "chamfer"):
            raise JetlensError(f"Unknown reconstruction error {self.error!r}. Choose mse or chamfer.")

    def __call__(self, batch: Batch) -> np.ndarray:
        name = next(iter(batch.inputs)) if self.input is None else self.input
        if name not in batch.inputs:
            raise JetlensError(
                f"There is no input {name!r} to reconstruct. Choose from {list(batch.inputs)}."
            )
        given, made = batch.inputs[name], batch.output(self.output)
        mismatch = JetlensError(
            f"The output has shape {made.shape}, and cannot be a reconstruction of the input {name!r} of "
            f"shape {given.shape}. Choose them as in Reconstruction('x', output=0)."
        )
        layout = batch.layouts[name]
        if not layout.is_known and not batch.mask.all():
            raise JetlensError(
                f"The padding cannot be told from the particles in the input {name!r}, and would count in "
                "the error. Give that input as a list of features, or a function of your own as the score."
            )
        if made.size == given.size and (made.ndim == 2 or np.squeeze(made).shape == np.squeeze(given).shape):
            made = made.reshape(given.shape)
        if made.shape != given.shape and (self.error == "mse" or made.ndim != given.ndim or layout.unfolded):
            raise mismatch
        given, made = layout.unfold(given), layout.unfold(made)
        present = layout.present(batch.mask, given.shape)
        if self.error == "mse":
            squared = np.where(present, (made - given) ** 2, 0).reshape(len(given), -1)
            return squared.sum(axis=1) / present.reshape(len(given), -1).sum(axis=1)
        if len(layout.axes) != 1:
            raise JetlensError(f"The Chamfer distance is between particles, and {name!r} is no list of them.")
        given, made, present = map(layout.by_particle, (given, made, present))
        if made.shape[2] != given.shape[2]:
            raise mismatch
        return _chamfer(given, made, present[:, :, 0])


@dataclass(frozen=True)
class _Function:
    """A user's function of what the network returned and, if it takes a second argument, of the inputs."""

    function: Callable[..., Any]

    def __repr__(self) -> str:
        return f"function {getattr(self.function, '__name__', type(self.function).__name__)}"

    def __call__(self, batch: Batch) -> np.ndarray:
        arguments = [batch.returned]
        if required_arguments(self.function) > 1:
            arguments.append({name: batch.as_native(values) for name, values in batch.inputs.items()})
        return as_floats(self.function(*arguments), f"The result of the {self}")


Rule = Output | Classes | Reconstruction | _Function


def as_rule(given: Any, what: str) -> Rule:
    if isinstance(given, Rule):
        return given
    if callable(given) and not isinstance(given, type):
        return _Function(given)
    raise JetlensError(
        f"{what} cannot be {given!r}. Give Output(...), Classes(...) or Reconstruction(...) of "
        "jetlens.detectors, or a function of the network's outputs."
    )


def _chosen(side: Key | Sequence[Key] | None, names: Sequence[str], count: int) -> np.ndarray:
    chosen = np.zeros(count, bool)
    for item in [] if side is None else [side] if isinstance(side, str | int | np.integer) else side:
        text = str(item)
        found = [at for at, name in enumerate(names) if name == text or fnmatch.fnmatchcase(name, text)]
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text)
        if span and not found:
            found = list(range(int(span[1]), min(int(span[2] or span[1]), count) + 1))
        if not found or max(found) >= count:
            by_name = f", or by name: {', '.join(names[:40])}" if names else ""
            raise JetlensError(f"The network has no class {text}. Choose from 0 to {count - 1}{by_name}.")
        chosen[found] = True
    return chosen


def _chamfer(given: np.ndarray, made: np.ndarray, mask: np.ndarray) -> np.ndarray:
    errors = np.full(len(given), np.nan)
    for jet in np.flatnonzero(mask.any(axis=1)):
        kept = made[jet, mask[jet]] if made.shape == given.shape else made[jet]
        squared = ((given[jet, mask[jet], None] - kept) ** 2).sum(axis=2)
        errors[jet] = squared.min(axis=1).mean() + squared.min(axis=0).mean()
    return errors
