"""Feeding a model that weaver exported, or one of CMSSW's, by the rules of its `preprocess.json`.

The file names each variable and gives its centre, scale and bounds. It does not say how a variable is
computed, so names are looked up in `jetclass.py` and `cmssw.py`, and nothing in the file is ever evaluated.
"""

import fnmatch
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from jetlens.detectors.network import cmssw
from jetlens.detectors.network.derived import of_whole_jet
from jetlens.detectors.network.features import HOW_TO_FILL, JET_PREFIX, Features, Filling, MissingFeature
from jetlens.detectors.network.inputs import WholeInput, call, checked_fill
from jetlens.detectors.network.onnx_model import OnnxModel, OnnxSession
from jetlens.detectors.network.outputs import Classes
from jetlens.errors import JetlensError, JetlensWarning

MAX_DEFAULT_SCORES = 20
_UNBOUNDED = 1e32
_JETCLASS_II_CLASSES, _JETCLASS_II_QCD = 188, "161-187"


class _Scaling(BaseModel):
    median: float
    norm_factor: float
    lower_bound: float = -5
    upper_bound: float = 5
    pad: float = 0
    replace_inf_value: float = 0

    def apply(self, values: np.ndarray) -> np.ndarray:
        # These bounds mark a variable with no centre, which weaver then neither scales nor clips.
        if (self.median, self.lower_bound, self.upper_bound) == (0, -_UNBOUNDED, _UNBOUNDED):
            return values
        return np.clip((values - self.median) * self.norm_factor, self.lower_bound, self.upper_bound)


class _Group(BaseModel):
    var_names: Annotated[list[str], Field(min_length=1)]
    var_infos: dict[str, _Scaling]
    var_length: Annotated[
        int | None, Field(ge=1, le=10_000, validation_alias=AliasChoices("var_length", "max_length"))
    ]

    @model_validator(mode="after")
    def _all_described(self) -> "_Group":
        missing = [name for name in self.var_names if name not in self.var_infos]
        if missing:
            raise ValueError(f"var_infos lacks {missing[0]}")
        return self


class _Preprocessing(BaseModel):
    """Each further key is the group of variables that makes one input."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, _Group]

    input_names: Annotated[list[str], Field(min_length=1)]
    output_names: list[str] | dict[str, str] = []


@dataclass(frozen=True)
class WeaverInput(WholeInput):
    """One input, of shape (jets, variables, length). With `wrap`, a jet's particles repeat to fill it."""

    group: _Group
    wrap: bool

    @property
    def particle_axes(self) -> tuple[int, ...]:
        return (2,) if (self.group.var_length or 1) > 1 else ()

    def describe(self) -> dict[str, Any]:
        return self.group.model_dump() | {"padding": "wrap" if self.wrap else "constant"}

    def readers(self) -> dict[str, Callable[[Features], Any]]:
        return {name: partial(self._variable, name=name) for name in self.group.var_names}

    def array(self, features: Features, channels_first: bool) -> np.ndarray:
        with np.errstate(all="ignore"):
            variables = [self._variable(features, name) for name in self.group.var_names]
        if self.group.var_length is None and len(variables) == 1:
            return variables[0]
        return np.stack(variables, axis=1)

    def _variable(self, features: Features, name: str) -> np.ndarray:
        values, per_jet = _look_up(features, name)
        if name in features.fill and not self.particle_axes:
            values, per_jet = values[:, :1], True
        present = np.ones((len(features), 1), bool) if per_jet else features.mask
        if (present.any(axis=1) & ~(present & ~np.isnan(values)).any(axis=1)).any():
            raise MissingFeature.of(
                name,
                f"The variable {name} is missing for some jets, whose files did not hold it. Build an atlas "
                f"of only the files that do, or {HOW_TO_FILL}.",
            )
        scaling = self.group.var_infos[name]
        if name.startswith(cmssw.PREFIX):  # CMSSW replaces a gap before it scales, and weaver after.
            values = np.where(np.isfinite(values), values, scaling.replace_inf_value)
        values = scaling.apply(values.astype(np.float64))
        values = np.where(np.isnan(values), 0.0, values)
        if self.group.var_length is not None:
            return self.padded(values, present.sum(axis=1), scaling.pad)
        if not per_jet:
            raise JetlensError(f"The variable {name} belongs to particles, but its input has no length.")
        return values[:, 0]

    def padded(self, values: np.ndarray, counts: np.ndarray, pad: float) -> np.ndarray:
        places, counts = np.arange(self.group.var_length or 1), counts[:, None]
        repeated = np.take_along_axis(values, places % np.maximum(counts, 1), axis=1)
        return np.where(counts > 0, repeated, 0.0) if self.wrap else np.where(places < counts, repeated, pad)


def _look_up(features: Features, name: str) -> tuple[np.ndarray, bool]:
    """A variable's values, and whether it belongs to the jet."""
    if not features.has(name):
        if name in ("jet_pt", "jet_eta", "jet_phi", "jet_energy"):
            return of_whole_jet(features, name.removeprefix(JET_PREFIX)), True
        if name in features.jets.columns:
            return features[name if name.startswith(JET_PREFIX) else JET_PREFIX + name], True
        if name == "jet_nparticles":
            return features["jet_n_constituents"], True
    # jetlens's own names, such as jet_tau21, may mean something else in a file that was written without it.
    if features.has(name) or name.startswith(("part_", cmssw.PREFIX)):
        try:
            return features[name], features.is_per_jet(name)
        except MissingFeature as error:
            if error.lacking != name or features.has(name):
                raise
    raise MissingFeature.of(
        name,
        f"The model reads the variable {name!r}, which JetClass and CMSSW's particles do not define for "
        f"these jets. Build the atlas with a particle field or a column of that name, or {HOW_TO_FILL}.",
    )


def weaver_settings(
    model: OnnxModel,
    preprocess: str | os.PathLike[str],
    padding: str | None,
    logits: bool | None,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """The arguments that make a `Network` of the model, with the user's `options` among them."""
    if padding not in (None, "wrap", "constant"):
        raise JetlensError(f"Unknown padding {padding!r}. Choose wrap or constant, as pad_mode in training.")
    with model.running() as session:
        file = _read(Path(preprocess).expanduser())
        groups = file.model_extra or {}
        missing = [name for name in session.declared if name not in groups]
        if missing:
            raise JetlensError(
                f"{preprocess} does not describe the input {missing[0]!r} of {model.path.name}. Give the "
                "file that was exported with this model."
            )
        variables = [variable for name in session.declared for variable in groups[name].var_names]
        if padding is None and any(cmssw.PREFIX in variable for variable in variables):
            padding = "constant"  # CMSSW knows no other.
        # The export drops the inputs that a network ignores, such as a transformer's pf_points.
        inputs = {
            name: WeaverInput(groups[name], _wraps(name, groups[name], padding)) for name in session.declared
        }
        outputs = _probe(session, inputs)
        if padding is None:
            constant = _probe(session, {name: replace(each, wrap=False) for name, each in inputs.items()})
            if np.isfinite(constant).all() and not np.allclose(outputs, constant, rtol=1e-4, atol=1e-5):
                message = (
                    f"The answer of {model.path.name} depends on how short jets are padded, which "
                    f"{Path(preprocess).name} does not record. Assuming pad_mode: wrap. Say which it was "
                    "trained with: --padding wrap or --padding constant."
                )
                warnings.warn(message, JetlensWarning, stacklevel=3)
    count = outputs.shape[-1] if outputs.ndim > 1 else 1
    names = list(
        options.get("class_names") or (file.output_names if isinstance(file.output_names, list) else [])
    )
    # A tagger that reads the momenta without their pileup weights has its particles in that order too.
    is_unweighted = any(variable.endswith(cmssw.UNWEIGHTED) for variable in variables)
    settings = {
        "inputs": inputs,
        "particles": max(each.group.var_length or 1 for each in inputs.values()),
        "channels_first": True,
        **options,
        "class_names": names,
        "order": options.get("order") or ("unweighted_pt" if is_unweighted else "pt"),
        "fill": _expanded(checked_fill(options.get("fill")), variables),
    }
    if settings["order"] == "slot":
        raise JetlensError("weaver pads at the end of a jet, and has no fixed slots. Choose another order.")
    if options.get("score") is None:
        settings["score"] = _default_score(file, names, count, logits)
    return settings


def _expanded(fill: Mapping[str, Filling], variables: list[str]) -> dict[str, Filling]:
    """A name such as `sv_*` stands for every variable that it matches and that has no entry of its own."""
    expanded = {}
    for pattern, given in fill.items():
        for name in fnmatch.filter(variables, pattern) or [pattern]:
            expanded[name] = fill.get(name, given)
    return expanded


def _read(path: Path) -> _Preprocessing:
    if not path.is_file():
        raise JetlensError(f"There is no file {path}. weaver writes preprocess.json beside the ONNX file.")
    try:
        return _Preprocessing.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise JetlensError(
            f"{path} is not a preprocess.json of weaver ({where}{first['msg']}). Give the file that "
            "`weaver --export-onnx` wrote beside the model, not the YAML data configuration."
        ) from None


def _wraps(name: str, group: _Group, padding: str | None) -> bool:
    if any(each.endswith("_mask") for each in (name, *group.var_names)):
        return False
    # A value to pad with is only ever chosen for constant padding.
    return padding == "wrap" or (padding is None and not any(each.pad for each in group.var_infos.values()))


def _probe(session: OnnxSession, inputs: Mapping[str, WeaverInput]) -> np.ndarray:
    """The first output for made-up short jets, which shows the number of classes and the padding's effect."""
    random, count, arrays = np.random.default_rng(0), session.batch_size or 2, {}
    for name, each in inputs.items():
        group, variables = each.group, []
        counts = np.full(count, max((group.var_length or 1) // 4, 1))
        for variable in group.var_names:
            values = random.uniform(0.1, 1, (count, group.var_length or 1))
            if name.endswith("_mask") or variable.endswith("_mask"):
                values[:] = 1
            values += 2 * ("energy" in variable)  # A particle's energy exceeds its momentum.
            variables.append(each.padded(values, counts, group.var_infos[variable].pad))
        stacked = np.stack(variables, axis=1)
        flat = stacked[:, 0, 0] if len(variables) == 1 else stacked[:, :, 0]
        arrays[name] = flat if group.var_length is None else stacked
    returned = call(session, arrays)
    return np.asarray(next(iter(returned.values())) if isinstance(returned, dict) else returned)


def _default_score(file: _Preprocessing, names: list[str], count: int, logits: bool | None) -> Any:
    if count == 1:
        return None
    qcd = [name for name in names if "qcd" in name.lower()]
    labels = list(file.output_names.values()) if isinstance(file.output_names, dict) else []
    if labels == ["jet_label"] and count == _JETCLASS_II_CLASSES:
        return Classes(against=_JETCLASS_II_QCD, logits=logits, output=0)
    if 0 < len(qcd) < count:
        return Classes(against=qcd, logits=logits, output=0)
    if count > MAX_DEFAULT_SCORES:
        raise JetlensError(
            f"The model has {count} classes, and none is called QCD. Choose the score's classes with "
            "--class and --against, or score=Classes(...)."
        )
    keys = [name.removeprefix("label_") for name in names] if len(names) == count else map(str, range(count))
    return {key: Classes(at, logits=logits, output=0) for at, key in enumerate(keys)}
