"""A hash of the numbers that a Python object holds, wherever it keeps them.

Weights hide in plain attributes, closures, globals and the constants of compiled graphs, none of which a
state dictionary shows. Nothing here is ever loaded again: objects are only taken apart.
"""

import dis
import hashlib
import logging
import re
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_LIBRARIES = (
    *site.getsitepackages(),
    site.getusersitepackages(),
    sysconfig.get_path("stdlib"),
    __file__.rpartition("detectors")[0],
    "<frozen",
)
_MOST_OBJECTS = 2_000_000
_MOST_BYTES = 1 << 31
# What a module holds beside its weights. Hooks are numbered as they are added, and modes change.
_BOOKKEEPING = re.compile(r"training|_.*_hooks?(_\w+)?|_is_full_backward_hook")


def fingerprint(value: Any, *, with_code: bool = False, with_integers: bool = True) -> tuple[str, bool]:
    """The SHA-256 of what the object holds, and whether all that might be weights could be read.

    `with_code` includes the bytecode of the user's functions, which differs between versions of Python.
    Without `with_integers`, lone whole numbers are passed over, such as a module's count of its calls.

    >>> def scaling(factor):
    ...     return lambda x: factor * x
    >>> fingerprint(scaling(2)) == fingerprint(scaling(2)), fingerprint(scaling(2)) == fingerprint(scaling(3))
    (True, False)
    """
    digest, is_whole = hashlib.sha256(), True
    seen: dict[int, tuple[int, Any]] = {}  # It keeps each object alive, so that no id is used twice.
    waiting = [value]
    while waiting and len(seen) < _MOST_OBJECTS:
        item = waiting.pop()
        if isinstance(item, int) and not with_integers:
            continue
        if isinstance(item, str | int | float | complex | None):
            digest.update(f"{item!r},".encode())
        elif isinstance(item, bytes | bytearray | memoryview):
            digest.update(item)
        elif id(item) in seen:
            digest.update(f"@{seen[id(item)][0]},".encode())
        else:
            # Equal tuples may or may not be one object, and none can hold itself directly.
            if not isinstance(item, tuple):
                seen[id(item)] = (len(seen), item)
            digest.update(f"{type(item).__name__}:".encode())
            try:
                if hasattr(item, "__array__") and getattr(item, "nbytes", 0) > _MOST_BYTES:
                    is_whole = False  # A data set on disk, which must not be read into memory.
                    continue
                waiting.extend(reversed(list(_parts(item, with_code))))
            except Exception:  # A compiled object may refuse in any way. A lock or a file holds no weights.
                is_whole &= not (callable(item) or hasattr(item, "run") or hasattr(item, "predict"))
    return digest.hexdigest(), is_whole and not waiting


def _parts(item: Any, with_code: bool) -> Iterator[Any]:
    torch = sys.modules.get("torch")
    if isinstance(item, np.ndarray | np.generic):
        yield f"{item.dtype} {item.shape}"
        yield item.tolist() if item.dtype.hasobject else item.tobytes()
    elif isinstance(item, Mapping):
        yield from item.items()
    elif isinstance(item, list | tuple):
        yield from item
    elif isinstance(item, set | frozenset):
        yield from sorted(item, key=repr)
    elif isinstance(item, types.FunctionType):
        yield from _of_function(item, with_code)
    elif isinstance(item, types.CodeType):
        yield from (item.co_names, item.co_consts, item.co_code if with_code else None)
    elif isinstance(item, types.MethodType):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, types.BuiltinFunctionType):
        yield from (item.__name__, item.__self__)
    elif isinstance(item, type):
        yield from _of_class(item)
    elif isinstance(item, types.ModuleType) and _is_users(item):
        yield {name: held for name, held in vars(item).items() if not name.startswith("__")}
    elif isinstance(item, types.ModuleType | np.ufunc):
        yield item.__name__
    elif isinstance(item, logging.Logger):
        return
    elif torch and isinstance(item, torch.Tensor):
        plain = (item.dequantize() if item.is_quantized else item.to_dense()).detach().cpu()
        yield f"{item.dtype} {tuple(item.shape)}"
        yield plain.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
    elif torch and isinstance(item, torch.nn.Module):
        yield from _of_module(item, torch)
    elif torch and isinstance(item, torch.distributions.Distribution | torch.distributions.Transform):
        yield from (type(item), item.__getstate__())
    elif type(item).__module__.partition(".")[0] == "torch":
        yield from _of_torch_object(item, torch)
    elif hasattr(item, "get_weights"):  # Keras
        yield from (type(item), item.get_weights())
    elif hasattr(item, "__array__") and hasattr(item, "dtype"):  # JAX and TensorFlow
        yield np.asarray(item)
    elif hasattr(item, "__wrapped__"):  # A function that JAX or TensorFlow has compiled
        yield item.__wrapped__
    else:
        yield type(item)
        reduced = item.__reduce_ex__(4)
        for part in [reduced] if isinstance(reduced, str) else reduced[1:]:
            yield list(part) if isinstance(part, Iterator) else part


def _of_function(function: types.FunctionType, with_code: bool) -> Iterator[Any]:
    yield from (function.__defaults__, function.__kwdefaults__)
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    if function.__code__.co_filename.startswith(_LIBRARIES):
        yield function.__qualname__
    else:
        yield function.__code__
        yield [function.__globals__.get(name) for name in _global_names(function.__code__)]
        imported = [sys.modules.get(name) for name in _global_names(function.__code__, "IMPORT_NAME")]
        yield from (module for module in imported if module and _is_users(module))


def _is_users(module: types.ModuleType) -> bool:
    """A library's compiled submodules have no file, so they go by their package's."""
    package = module.__name__.partition(".")[0]
    file = vars(module).get("__file__") or getattr(sys.modules.get(package), "__file__", None) or ""
    return package not in sys.builtin_module_names and not file.startswith(_LIBRARIES)


def _global_names(code: types.CodeType, operation: str = "LOAD_GLOBAL") -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == operation)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant, operation)


def _of_class(kind: type) -> Iterator[Any]:
    """The methods and attributes of the user's own classes."""
    yield kind.__name__
    for base in kind.__mro__:
        file = getattr(sys.modules.get(base.__module__), "__file__", None)
        if base.__module__ != "builtins" and not (file or "").startswith(_LIBRARIES):
            for name, member in vars(base).items():
                if isinstance(member, staticmethod | classmethod):
                    member = member.__func__
                is_own = name == "__call__" or not name.startswith(("__", "_abc"))
                if is_own and (isinstance(member, types.FunctionType) or not hasattr(member, "__get__")):
                    yield member


def _of_torch_object(item: Any, torch: Any) -> Iterator[Any]:
    """Types, devices and operators hold nothing. Quantised weights come through the state dictionary."""
    if isinstance(item, torch.jit.ScriptFunction):
        yield from _of_script(item.inlined_graph, None)
    elif isinstance(item, torch.ScriptMethod):
        yield from _of_script(item.inlined_graph, item.owner)
    elif type(item).__name__ == "ExportedProgram":
        yield from (item.graph_module, item.state_dict, item.constants)


def _of_module(module: Any, torch: Any) -> Iterator[Any]:
    if isinstance(module, torch.jit.ScriptModule):
        yield from _of_script(module.inlined_graph, module._c)
    elif isinstance(module, torch.fx.GraphModule):
        yield module.code
        for node in module.graph.find_nodes(op="get_attr"):
            owner, _, name = node.target.rpartition(".")
            yield getattr(module.get_submodule(owner), name)
        yield list(module.children())
    else:
        yield type(module)
        yield {name: held for name, held in vars(module).items() if not _BOOKKEEPING.fullmatch(name)}
        if not module._modules:  # A layer may pack its weights, or keep a state of its own.
            yield list(module.state_dict().values())


def _of_script(graph: Any, owner: Any) -> Iterator[Any]:
    """Freezing and tracing turn weights into constants of the graph, and scripting into attributes."""
    objects = {} if owner is None else {next(graph.inputs()).unique(): owner}
    nodes = list(graph.nodes())
    for node in nodes:
        yield node.kind()
        nodes.extend(inner for block in node.blocks() for inner in block.nodes())
        if node.kind() == "prim::GetAttr" and node.input().unique() in objects:
            held = objects[node.input().unique()].getattr(node.s("name"))
            if hasattr(held, "getattr") and not _is_packed(held):
                objects[node.output().unique()] = held
            elif node.s("name") != "training":
                yield _unpacked(held)
        elif node.kind().startswith("prim::Constant") and node.hasAttribute("value"):
            yield node.t("value") if node.kindOf("value") == "t" else _unpacked(node.output().toIValue())


def _is_packed(value: Any) -> bool:
    """Whether it is the object in which a graph holds the weights of a quantised layer."""
    return type(value).__name__ == "ScriptObject" and value._has_method("__getstate__")


def _unpacked(value: Any) -> Any:
    return value.__getstate__() if _is_packed(value) else value
