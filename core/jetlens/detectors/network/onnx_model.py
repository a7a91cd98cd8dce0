"""Calling an ONNX file through onnxruntime. Such a file holds a graph of operations, and no code."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jetlens.errors import JetlensError

# torch.save and TorchScript write a zip archive, and every pickle since protocol 2 begins with 0x80.
_CODE_SIGNATURES = (b"PK\x03\x04", b"\x80")
_CODE_SUFFIXES = (".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".joblib")
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


def _refuse_pickle(path: Path) -> None:
    """Say why a file that could run code is not opened, whatever it is called."""
    with path.open("rb") as file:
        start = file.read(4)
    if start.startswith(_CODE_SIGNATURES) or path.suffix.lower() in _CODE_SUFFIXES:
        raise JetlensError(
            f"{path} is a pickle or TorchScript file, which jetlens never loads, as that can run any code. "
            "Export the network to ONNX, or load it yourself in Python and give the module to "
            "jetlens.detectors.Network."
        )


class OnnxModel:
    def __init__(self, path: str | os.PathLike[str]):
        self.path = Path(path).expanduser().absolute()

    @property
    def name(self) -> str:
        return self.path.stem

    def describe(self) -> dict[str, str]:
        """The hash is that of the file. torch may put the weights beside it, in a file with its own hash."""
        self._check_file()
        files = {"sha256": self.path, "weights_sha256": self.path.with_name(self.path.name + ".data")}
        described = {"origin": f"ONNX model {self.path.name}"}
        for key, path in files.items():
            if path.is_file():
                with path.open("rb") as file:
                    described[key] = hashlib.file_digest(file, "sha256").hexdigest()
        return described

    @contextmanager
    def running(self, device: str | None = None, layers: Collection[str] = ()) -> Iterator["OnnxSession"]:
        self._check_file()
        try:
            import onnxruntime
        except ImportError:
            raise JetlensError("An ONNX file needs onnxruntime. Run: pip install onnxruntime") from None

        provider, settings = _provider(device or "cpu", onnxruntime.get_available_providers())
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # Its errors reach the user as exceptions.
        # onnxruntime would take every core of the machine, whatever share a batch system or Dask gave us.
        threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        try:
            session = onnxruntime.InferenceSession(self.path, options, [(provider, settings)])
        except Exception as error:  # Its exceptions share no narrower base.
            raise JetlensError(
                f"{self.path} cannot be loaded as an ONNX model ({' '.join(str(error).split())[:300]}). "
                "Export it again, or copy it together with any file of weights beside it."
            ) from None
        if provider not in session.get_providers():
            raise JetlensError(f"onnxruntime could not start on the device {device!r}. Try the device cpu.")
        yield OnnxSession(session)

    def _check_file(self) -> None:
        if not self.path.is_file():
            raise JetlensError(f"There is no file {self.path}. Give the path of an ONNX file.")
        _refuse_pickle(self.path)


class OnnxSession:
    def __init__(self, session: Any):
        self._session = session
        self.declared = {each.name: each for each in session.get_inputs()}
        self.layers: dict[str, Any] = {}
        sizes = [each.shape[0] for each in self.declared.values() if each.shape]
        # A model exported without dynamic axes takes only the number of jets that it was traced with.
        self.batch_size = next((size for size in sizes if isinstance(size, int)), None)

    def as_native(self, values: np.ndarray) -> np.ndarray:
        return values

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Any:
        """The only output, or a dictionary of them all."""
        if len(inputs) == len(self.declared) == 1:
            inputs = dict(zip(self.declared, inputs.values(), strict=True))
        if set(inputs) != set(self.declared):
            raise JetlensError(
                f"The inputs are named {', '.join(inputs)}, but the ONNX model takes "
                f"{', '.join(self.declared)}. Give exactly those."
            )
        values = self._session.run(None, {name: self._fitted(name, each) for name, each in inputs.items()})
        names = [each.name for each in self._session.get_outputs()]
        return values[0] if len(values) == 1 else dict(zip(names, values, strict=True))

    def _fitted(self, name: str, values: np.ndarray) -> np.ndarray:
        shape, kind = self.declared[name].shape, self.declared[name].type
        fits = len(shape) == values.ndim and all(
            size == given for size, given in zip(shape, values.shape, strict=True) if isinstance(size, int)
        )
        if shape and not fits:
            raise JetlensError(
                f"The ONNX model takes {name!r} in the shape ({', '.join(map(str, shape))}), and was given "
                f"{values.shape}. Check the list of features, the number of particles and channels_first."
            )
        return np.ascontiguousarray(values, _TYPES.get(kind, kind.removeprefix("tensor(").removesuffix(")")))


def _provider(device: str, available: Collection[str]) -> tuple[str, dict[str, str]]:
    kind, _, number = device.partition(":")
    if device == "cpu":
        return "CPUExecutionProvider", {}
    if kind != "cuda" or not (number or "0").isdecimal():
        raise JetlensError(f"An ONNX model cannot run on the device {device!r}. Choose cpu, cuda or cuda:N.")
    if "CUDAExecutionProvider" not in available:
        raise JetlensError(
            f"This onnxruntime cannot use the device {device!r}. Install onnxruntime-gpu in its place, or "
            "use the device cpu."
        )
    return "CUDAExecutionProvider", {"device_id": number or "0"}
