"""Calling a torch module, and leaving it as it was found."""

from __future__ import annotations

import copy
import itertools
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from jetlens.detectors.network.fingerprint import fingerprint
from jetlens.detectors.network.session import Session, call_by_name, parameter_names
from jetlens.errors import JetlensError

if TYPE_CHECKING:
    import torch

_ATTENTION = "scaled_dot_product_attention"
_DROPOUTS = [
    f"{kind}dropout{end}" for kind in ("", "feature_", "alpha_", "feature_alpha_") for end in ("", "_")
]


def is_torch_module(model: Any) -> bool:
    # Whoever holds a module has imported torch.
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def is_exported_program(model: Any) -> bool:
    return "torch.export" in sys.modules and isinstance(model, sys.modules["torch.export"].ExportedProgram)


class TorchModel:
    def __init__(self, module: torch.nn.Module):
        self.module = module

    @property
    def name(self) -> str:
        return getattr(self.module, "original_name", type(self.module).__name__)

    def describe(self) -> dict[str, str]:
        """The hash covers every number that the module holds, among its parameters or anywhere else."""
        digest, is_whole = fingerprint(self.module)
        return {"origin": f"torch module {self.name}"} | ({"sha256": digest} if is_whole else {})

    def identity(self) -> str:
        return fingerprint(self.module, with_code=True, with_integers=False)[0]

    @contextmanager
    def running(self, device: str | None, layers: Collection[str]) -> Iterator[TorchSession]:
        """The module in evaluation mode and without gradients, with the outputs of `layers` noted."""
        import torch

        module = _on_device(self.module, device)
        session, parts = TorchSession(module, device), dict(module.named_modules())
        for part in parts.values():
            _refuse_fixed_dropout(part)
        # A frozen module has no mode.
        flags = [(part, part.training) for part in parts.values() if hasattr(part, "training")]
        # A forward pass may count its calls or update statistics, in evaluation mode too.
        buffers = [
            (part, name, buffer, buffer.detach().clone())
            for part in parts.values()
            for name, buffer in part.named_buffers(recurse=False)
        ]
        readable = [
            name for name in layers if name in parts and not isinstance(parts[name], torch.jit.ScriptModule)
        ]
        hooks = [parts[name].register_forward_hook(session.noting(name)) for name in readable]
        was_training = getattr(module, "training", False)
        try:
            _set_mode(module, False)
            with torch.no_grad():
                yield session
        finally:
            for hook in hooks:
                hook.remove()
            # A module's own train() may undo what its eval() did, such as merging low-rank weights.
            _set_mode(module, was_training)
            for part, training in flags:
                part.training = training
            for part, name, buffer, values in buffers:
                if not torch.equal(buffer, values):
                    buffer.data = values
                setattr(part, name, buffer)


class TorchSession(Session):
    def __init__(self, module: torch.nn.Module, device: str | None):
        import torch

        super().__init__()
        tensors = _tensors(module) or _constants(module)
        self.module = module
        self._device = tensors[0].device if tensors else torch.device(device or "cpu")
        self._dtype = next((each.dtype for each in tensors if each.is_floating_point()), torch.float32)
        self._names, self._takes_any_name = _parameter_names(module)
        self._examples = _exported_inputs(module)
        sizes = [each.shape[0] for each in self._examples if isinstance(each, torch.Tensor) and each.ndim]
        # Without dynamic shapes, torch.export fixes the number of jets.
        self.batch_size = next((size for size in sizes if isinstance(size, int)), None)
        is_quantised = any("quantized" in type(part).__module__ for part in module.modules())
        self.is_coarse = is_quantised or self._dtype.itemsize < 4 or self._device.type != "cpu"

    def noting(self, layer: str) -> Any:
        def note(module: Any, arguments: Any, output: Any) -> None:
            # A copy, as the next layer may work in place.
            self.layers[layer] = (output[0] if isinstance(output, tuple) else output).clone()

        return note

    def as_native(self, values: np.ndarray) -> torch.Tensor:
        """Always a copy, as a module may change its arguments."""
        import torch

        return torch.tensor(
            values, dtype=self._dtype if values.dtype.kind == "f" else None, device=self._device
        )

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Any:
        tensors = {name: self.as_native(values) for name, values in inputs.items()}
        if not self._examples or set(tensors) != set(self._names):
            return call_by_name(self.module, tensors, self._names, self._takes_any_name)
        # An exported module takes each argument only in the way that its example was given.
        signature: Any = self.module._in_spec
        positional = [tensors.pop(name) for name in self._names[: signature.child(0).num_children]]
        return self.module(*positional, **tensors)


def _is_script(module: torch.nn.Module) -> bool:
    import torch

    return isinstance(module, torch.jit.ScriptModule) and module._c._has_method("forward")


def _exported_inputs(module: Any) -> list[Any]:
    """Stand-ins for the arguments of a module from torch.export, with their shapes. Others have none."""
    if not hasattr(module, "_in_spec") or not hasattr(module, "graph"):
        return []
    return [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]


def _set_mode(module: torch.nn.Module, training: bool) -> None:
    """As `module.train`, which a module from torch.export refuses and a frozen one has no use for."""
    if not hasattr(module, "training"):
        return
    try:
        module.train(training)
    except NotImplementedError:
        module.training = training
        for child in module.children():
            _set_mode(child, training)


def _refuse_fixed_dropout(module: Any) -> None:
    """Tracing and exporting fix the mode that a module was in."""
    if _is_script(module):
        graph = module.graph
        nodes = [node for kind in _DROPOUTS for node in graph.findAllNodes(f"aten::{kind}")]
        # Attention has no flag for the mode, so within a branch it may be meant for training alone.
        nodes += graph.findAllNodes(f"aten::{_ATTENTION}", False)
        calls = [(node.kind(), [each.toIValue() for each in node.inputs()]) for node in nodes]
    elif _exported_inputs(module):
        nodes = [node for node in module.graph.nodes if node.op == "call_function"]
        calls = [(str(node.target), list(node.args)) for node in nodes]
    else:
        return
    if any(_drops_at_random(operator, arguments) for operator, arguments in calls):
        raise JetlensError(
            "The module was traced or exported in training mode, so its dropout would make every score "
            "random. Call eval() on it, and trace or export it again."
        )


def _drops_at_random(operator: str, arguments: list[Any]) -> bool:
    if _ATTENTION in operator:
        return len(arguments) > 4 and bool(arguments[4])  # dropout_p
    return "dropout" in operator and len(arguments) == 3 and bool(arguments[1]) and arguments[2] is True


def _constants(module: Any) -> list[torch.Tensor]:
    """A frozen module's weights, which are no longer its parameters, with the largest first."""
    import torch

    if not _is_script(module):
        return []
    graph = module.graph
    nodes = [node for node in graph.findAllNodes("prim::Constant") if node.hasAttribute("value")]
    tensors = [node.t("value") for node in nodes if node.kindOf("value") == "t"]
    return sorted((tensor for tensor in tensors if tensor.ndim), key=torch.numel, reverse=True)


def _tensors(module: torch.nn.Module) -> list[torch.Tensor]:
    return list(itertools.chain(module.parameters(), module.buffers()))


def _on_device(module: torch.nn.Module, device: str | None) -> torch.nn.Module:
    """The module itself if it is there already, and otherwise a copy."""
    import torch

    if device is None:
        return module
    try:
        probe = torch.ones(1, device=device)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise JetlensError(f"The device {device!r} cannot be used ({cause}). Try the device cpu.") from None
    if all(tensor.device == probe.device for tensor in _tensors(module)):
        return module
    return copy.deepcopy(module).to(device)


def _parameter_names(module: Any) -> tuple[list[str], bool]:
    if _is_script(module):
        return [argument.name for argument in module.forward.schema.arguments[1:]], False
    return parameter_names(module.forward)
