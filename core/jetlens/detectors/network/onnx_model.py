"""Calling an ONNX file through onnxruntime. Such a file holds a graph of operations, and no code."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jetlens.detectors.network.session import Session, require_exact
from jetlens.errors import JetlensError

# torch.save and TorchScript write a zip archive, and every pickle since protocol 2 begins with 0x80.
_CODE_SIGNATURES = (b"PK\x03\x04", b"\x80")
_CODE_SUFFIXES = (".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".joblib")
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
# How protobuf writes the entry that names a file of weights, up to the length of that name.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")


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

    @property
    def files(self) -> tuple[Path, ...]:
        """The ONNX file, and those beside it in which it says that it keeps its weights."""
        self._check_file()
        content, names = self.path.read_bytes(), set()
        for found in _LOCATION.finditer(content):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
            names.add(content[found.end() : found.end() + length].decode(errors="replace"))
        # onnxruntime reads no weights from outside the model's folder.
        inside = [
            name for name in sorted(names) if not Path(name).is_absolute() and ".." not in Path(name).parts
        ]
        return self.path, *(self.path.parent / name for name in inside if (self.path.parent / name).is_file())

    def describe(self) -> dict[str, str]:
        """The hash is that of the file, followed by any files of weights."""
        digest = hashlib.sha256()
        for path in self.files:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return {"origin": f"ONNX model {self.path.name}", "sha256": digest.hexdigest()}

    def identity(self) -> str:
        return self.describe()["sha256"]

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
        yield OnnxSession(session, self.path.read_bytes(), provider != "CPUExecutionProvider")

    def _check_file(self) -> None:
        if not self.path.is_file():
            raise JetlensError(f"There is no file {self.path}. Give the path of an ONNX file.")
        _refuse_pickle(self.path)


class OnnxSession(Session):
    def __init__(self, session: Any, content: bytes, is_on_gpu: bool):
        super().__init__()
        self._session = session
        self.declared = {each.name: each for each in session.get_inputs()}
        is_half = any(each.type == "tensor(float16)" for each in self.declared.values())
        self.is_coarse = is_on_gpu or is_half or b"DynamicQuantizeLinear" in content
        self._labels = _text_labels(content)
        sizes = [each.shape[0] for each in self.declared.values() if each.shape]
        # A model exported without dynamic axes takes only the number of jets that it was traced with.
        self.batch_size = next((size for size in sizes if isinstance(size, int)), None)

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
        values = [self._in_class_order(each) for each in values]
        names = [each.name for each in self._session.get_outputs()]
        return values[0] if len(values) == 1 else dict(zip(names, values, strict=True))

    def _in_class_order(self, output: Any) -> Any:
        """onnxruntime sorts a ZipMap's classes by the alphabet, which would change their numbers."""
        if not (
            isinstance(output, list) and isinstance(output[0], dict) and set(output[0]) == set(self._labels)
        ):
            return output
        return [{label: jet[label] for label in self._labels} for jet in output]

    def _fitted(self, name: str, values: np.ndarray) -> np.ndarray:
        shape, kind = self.declared[name].shape, self.declared[name].type
        # An image may be declared with or without an axis for its one channel.
        if shape and [size for size in shape[1:] if size != 1] == [
            size for size in values.shape[1:] if size != 1
        ]:
            values = values.reshape(len(values), *shape[1:])
        fits = len(shape) == values.ndim and all(
            size == given for size, given in zip(shape, values.shape, strict=True) if isinstance(size, int)
        )
        if shape and not fits:
            raise JetlensError(
                f"The ONNX model takes {name!r} in the shape ({', '.join(map(str, shape))}), and was given "
                f"{values.shape}. Check the list of features, the number of particles and channels_first."
            )
        dtype = np.dtype(_TYPES.get(kind, kind.removeprefix("tensor(").removesuffix(")")))
        require_exact(name, values, dtype)
        return np.ascontiguousarray(values, dtype)


def _text_labels(content: bytes) -> list[str]:
    """The names of a classifier's classes in its own order, if they are text. Each follows its length."""
    labels = []
    _, _, rest = content.rpartition(b"\x0a\x13classlabels_strings")
    while len(rest) > 1 and rest[0] == 0x4A and rest[1] < 0x80:
        labels.append(rest[2 : 2 + rest[1]].decode(errors="replace"))
        rest = rest[2 + rest[1] :]
    return labels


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
