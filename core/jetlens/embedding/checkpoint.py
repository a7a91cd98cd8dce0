"""Saving and restoring a map's unfinished training, so that an interrupted run can resume."""

from contextlib import suppress
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from jetlens.errors import JetlensError
from jetlens.files import replacing


def discard_checkpoints(folder: Path) -> None:
    """Delete a finished run's checkpoints, and their folder unless it holds something else."""
    for path in folder.glob("*.safetensors"):
        with suppress(safetensors.SafetensorError):
            with safetensors.safe_open(path, "pt") as stored:
                is_ours = "fingerprint" in (stored.metadata() or {})
            if is_ours:
                path.unlink()
    with suppress(OSError):
        folder.rmdir()


class Checkpoints:
    """Named sets of tensors in a folder, valid only for the run with this `fingerprint`."""

    def __init__(self, folder: Path | None, fingerprint: str):
        self._folder = folder
        self._fingerprint = fingerprint

    def read(self, name: str) -> dict[str, Tensor] | None:
        path = self._folder / f"{name}.safetensors" if self._folder else None
        if path is None or not path.exists():
            return None
        try:
            with safetensors.safe_open(path, "pt") as stored:
                fingerprint = (stored.metadata() or {}).get("fingerprint")
                tensors = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
        except safetensors.SafetensorError:
            raise JetlensError(f"The checkpoint {path} is damaged. Delete it to start again.") from None
        if fingerprint != self._fingerprint:
            raise JetlensError(
                f"{self._folder} is from a run with other jets or settings. "
                "Resume with the same ones, or delete it to start again."
            )
        return tensors

    def write(self, name: str, tensors: dict[str, Tensor]) -> None:
        if self._folder is None:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        on_cpu = {key: value.detach().cpu().contiguous() for key, value in tensors.items()}
        with replacing(self._folder / f"{name}.safetensors") as temporary:
            temporary.write_bytes(safetensors.torch.save(on_cpu, {"fingerprint": self._fingerprint}))

    def save_step(self, step: int, model: nn.Module, optimisers: list[Optimizer]) -> None:
        tensors = {f"model.{key}": value for key, value in model.state_dict().items()}
        for which, optimiser in enumerate(optimisers):
            for number, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{which}.{number}.{key}": value for key, value in state.items()}
        self.write("progress", tensors | {"step": torch.tensor(step)})

    def restore_step(self, model: nn.Module, optimisers: list[Optimizer]) -> int:
        """Load the last state into the model and the optimisers, and return the steps it had taken."""
        tensors = self.read("progress")
        if tensors is None:
            return 0
        model.load_state_dict({key: tensors[f"model.{key}"] for key in model.state_dict()})
        for which, optimiser in enumerate(optimisers):
            state = optimiser.state_dict()
            for key, value in tensors.items():
                if key.startswith(f"optimiser{which}."):
                    _, number, name = key.split(".")
                    state["state"].setdefault(int(number), {})[name] = value
            optimiser.load_state_dict(state)
        return int(tensors["step"])
