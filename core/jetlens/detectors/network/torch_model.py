"""Calling a torch module, and leaving it as it was found."""

from __future__ import annotations

import copy
import hashlib
import inspect
import itertools
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from jetlens.errors import JetlensError

if TYPE_CHECKING:
    import torch


def is_torch_module(model: Any) -> bool:
    # Whoever holds a module has imported torch.
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


class TorchModel:
    def __init__(self, module: torch.nn.Module):
        self.module = module

    @property
    def name(self) -> str:
        return type(self.module).__name__

    def describe(self) -> dict[str, str]:
        """The hash covers the names, types, shapes and values of the weights and buffers, not the code."""
        import torch

        digest = hashlib.sha256()
        for name, value in self.module.state_dict().items():
            if isinstance(value, torch.Tensor):
                digest.update(f"{name} {value.dtype} {tuple(value.shape)}".encode())
                plain = (value.dequantize() if value.is_quantized else value.to_dense()).detach().cpu()
                digest.update(plain.contiguous().reshape(-1).view(torch.uint8).numpy().data)
        return {"origin": f"torch module {self.name}", "sha256": digest.hexdigest()}

    @contextmanager
    def running(self, device: str | None, layers: Collection[str]) -> Iterator[TorchSession]:
        """The module in evaluation mode and without gradients, with the outputs of `layers` noted."""
        import torch

        module = _on_device(self.module, device)
        session, parts = TorchSession(module, device), dict(module.named_modules())
        flags = [(part, part.training) for part in parts.values()]
        # A forward pass may count its calls or update statistics, in evaluation mode too.
        buffers = [
            (part, name, buffer, buffer.detach().clone())
            for part in parts.values()
            for name, buffer in part.named_buffers(recurse=False)
        ]
        hooks = [parts[name].register_forward_hook(session.noting(name)) for name in layers if name in parts]
        try:
            module.eval()
            with torch.no_grad():
                yield session
        finally:
            for hook in hooks:
                hook.remove()
            # A module's own train() may undo what its eval() did, such as merging low-rank weights.
            module.train(flags[0][1])
            for part, training in flags:
                part.training = training
            for part, name, buffer, values in buffers:
                if not torch.equal(buffer, values):
                    buffer.data = values
                setattr(part, name, buffer)


class TorchSession:
    batch_size = None

    def __init__(self, module: torch.nn.Module, device: str | None):
        import torch

        tensors = _tensors(module)
        self.module = module
        self.layers: dict[str, Any] = {}
        self._device = tensors[0].device if tensors else torch.device(device or "cpu")
        self._dtype = next((each.dtype for each in tensors if each.is_floating_point()), torch.float32)
        self._parameters = _parameter_names(module)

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
        names, by_keyword = self._parameters
        if set(tensors) <= set(names) or (len(tensors) > 1 and by_keyword):
            return self.module(**tensors)
        # A lone input serves whatever its name, as a Sequential's argument has none that users know.
        if len(tensors) == 1 or not names:
            return self.module(*tensors.values())
        raise JetlensError(
            f"The inputs are named {', '.join(tensors)}, but the network's arguments are "
            f"{', '.join(names)}. Name each input after its argument."
        )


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
    """The names of the arguments of `forward`, and whether it takes any other name too."""
    import torch

    if isinstance(module, torch.jit.ScriptModule):
        forward: Any = module.forward
        return [argument.name for argument in forward.schema.arguments[1:]], False
    parameters = inspect.signature(module.forward).parameters.values()
    names = [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return names, any(each.kind is each.VAR_KEYWORD for each in parameters)
