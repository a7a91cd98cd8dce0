"""The rules by which a network's outputs become a score."""

import fnmatch
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from jetlens.arrays import as_floats
from jetlens.errors import JetlensError

Key = int | str
# Half precision rounds each probability by up to this much.
_SUM_TOLERANCE = 1e-2


@dataclass
class Batch:
    """What went into the network for some jets, and what came out."""

    inputs: dict[str, np.ndarray]
    mask: np.ndarray
    returned: Any
    layers: Mapping[str, Any]
    channels_first: bool
    class_names: Sequence[str]
    as_native: Callable[[np.ndarray], Any]

    def output(self, key: Key | None) -> np.ndarray:
        """An output by its name or position, or an inner layer's by its name. None is the only output."""
        outputs = self.returned
        if not isinstance(outputs, Mapping):
            values = outputs if isinstance(outputs, tuple | list) else [outputs]
            outputs = dict(zip(getattr(outputs, "_fields", range(len(values))), values, strict=True))
        keys = list(outputs)
        if key is None and len(keys) == 1:
            key = keys[0]
        if key not in keys and isinstance(key, int) and -len(keys) <= key < len(keys):
            key = keys[key]
        if key not in keys and key not in self.layers:
            cause = "several outputs" if key is None else f"no output or layer {key!r}"
            raise JetlensError(
                f"The network has {cause}. Choose one of {', '.join(map(repr, keys))}, as in "
                f"Output({keys[0]!r}) or Classes(1, output={keys[0]!r})."
            )
        array = as_floats(outputs[key] if key in keys else self.layers[str(key)], f"The output {key!r}")
        if array.shape[:1] != (len(self.mask),):
            raise JetlensError(
                f"The network's output has shape {array.shape} for {len(self.mask)} jets. Its first axis "
                "must run over the jets: check the order of the axes, and channels_first."
            )
        return array.astype(np.float64)


@dataclass(frozen=True)
class Output:
    """One of a network's outputs as it is, such as a log likelihood ratio.

    `key` is the output's name or position, or the name of a layer inside a torch module. Leave it out if
    there is only one output. `column` picks one value of an output that has several for each jet.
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
    """The probability of some classes of a classifier against others: P(signal) / (P(signal) + P(against)).

    Give each side as a class or a list of classes, by number from 0, by a range such as "161-187", or by a
    name in which `*` stands for any text. With one side left out, it is all the other classes, so that
    `Classes(3)` is the probability of class 3 and `Classes(against=0)` that of anything but class 0.

    Pass `logits=True` if the network stops before its softmax. Otherwise its outputs must add up to 1,
    unless `logits=False` vouches that they are probabilities. `output` chooses among several outputs.
    """

    signal: Key | Sequence[Key] | None = None
    against: Key | Sequence[Key] | None = None
    _: KW_ONLY
    logits: bool | None = None
    output: Key | None = None

    def __call__(self, batch: Batch) -> np.ndarray:
        values = batch.output(self.output)
        if values.ndim != 2 or values.shape[1] < 2:
            raise JetlensError(
                f"The output has shape {values.shape}, where classes need (jets, 2 or more). If it is the "
                "score itself, name no class."
            )
        signal, against = self._sides(batch.class_names, values.shape[1])
        if not self.logits:
            self._require_probabilities(values, signal | against)
            first, second = values[:, signal].sum(axis=1), values[:, against].sum(axis=1)
            return first / (first + second)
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


@dataclass(frozen=True)
class Reconstruction:
    """How badly an autoencoder reproduces one of its inputs, by default the first.

    "mse" is the mean squared error over a jet's particles and their features, without the padding.
    "chamfer" ignores the particles' order: it is the mean squared distance from each particle to the nearest
    on the other side, summed over both directions. If the output has the input's shape, its padding is left
    out too. `output` chooses among several outputs.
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
        if made.ndim == 2 and made.size == given.size:
            made = made.reshape(given.shape)
        if given.ndim == made.ndim == 3 and batch.channels_first:
            given, made = given.swapaxes(1, 2), made.swapaxes(1, 2)
        of_particles = given.shape[:2] == batch.mask.shape and given.ndim == 3
        if self.error == "chamfer":
            if not of_particles or made.ndim != 3 or made.shape[2] != given.shape[2]:
                raise mismatch
            return _chamfer(given, made, batch.mask)
        if made.shape != given.shape:
            raise mismatch
        squared = (made - given) ** 2
        if of_particles:
            return np.where(batch.mask, squared.mean(axis=2), 0).sum(axis=1) / batch.mask.sum(axis=1)
        return squared.reshape(len(squared), -1).mean(axis=1)


@dataclass(frozen=True)
class _Function:
    """A user's function of what the network returned and, if it takes a second argument, of the inputs."""

    function: Callable[..., Any]

    def __repr__(self) -> str:
        return f"function {getattr(self.function, '__name__', type(self.function).__name__)}"

    def __call__(self, batch: Batch) -> np.ndarray:
        arguments = [batch.returned]
        if self._takes_inputs():
            arguments.append({name: batch.as_native(values) for name, values in batch.inputs.items()})
        return as_floats(self.function(*arguments), f"The result of the {self}")

    def _takes_inputs(self) -> bool:
        try:
            parameters = inspect.signature(self.function).parameters.values()
        except ValueError:  # Compiled functions, such as torch.sigmoid, have no signature.
            return False
        return sum(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in parameters) > 1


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
        if not found and (span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text)):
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
