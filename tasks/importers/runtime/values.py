"""Serialization of values between the evaluator's process and the candidate's.

Data is copied. Any other object stays in its process, and the peer gets a proxy. Decoding
builds only the types named here, so a message cannot run code as an ordinary pickle can.
"""

import io
import pickle
import sys
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from importlib import import_module
from typing import Any

PRIVATE_MODULES = frozenset({"__main__", "evaluation_module", "candidate"})
"""Modules that exist in one process only, so the peer cannot look up their classes."""

_NATIVE_TYPES = frozenset(
    {type(None), bool, int, float, str, bytes, bytearray, list, tuple, dict, set, frozenset}
)
_CONSTRUCTOR_ARGUMENTS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    complex: lambda value: (value.real, value.imag),
    range: lambda value: (value.start, value.stop, value.step),
    slice: lambda value: (value.start, value.stop, value.step),
    Fraction: lambda value: (value.numerator, value.denominator),
    Decimal: lambda value: (str(value),),
    deque: lambda value: (list(value), value.maxlen),
    Counter: lambda value: (dict(value),),
    OrderedDict: lambda value: (dict(value),),
}


def encode_value(value: object, create_reference: Callable[[object], tuple[Any, ...]]) -> bytes:
    class Encoder(pickle.Pickler):
        def persistent_id(self, part: Any) -> tuple[Any, ...] | None:
            return (
                None
                if type(part) in _NATIVE_TYPES
                else _describe_value(part) or ("object", *create_reference(part))
            )

    buffer = io.BytesIO()
    Encoder(buffer, protocol=5).dump(value)
    return buffer.getvalue()


def decode_value(message: bytes, resolve_reference: Callable[..., object]) -> Any:
    class Decoder(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            raise pickle.UnpicklingError(f"A message may not name {module}.{name}.")

        def persistent_load(self, description: Any) -> object:
            kind, *parts = description
            return resolve_reference(*parts) if kind == "object" else _BUILDERS[kind](*parts)

    return Decoder(io.BytesIO(message)).load()


def _describe_value(value: Any) -> tuple[Any, ...] | None:
    # pickle calls persistent_id on a description's items, but not on the tuple itself.
    value_type = type(value)
    if value_type in _CONSTRUCTOR_ARGUMENTS:
        return (value_type.__name__, *_CONSTRUCTOR_ARGUMENTS[value_type](value))
    if value_type is defaultdict:
        return ("defaultdict", value.default_factory, dict(value))
    if isinstance(value, Enum) and value_type.__module__ not in PRIVATE_MODULES:
        return ("enum", value_type.__module__, value_type.__qualname__, value.value)
    if isinstance(value, tuple) and hasattr(value_type, "_fields"):
        return ("namedtuple", value_type.__name__, value_type._fields, list(value))
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic) and not value.dtype.names:
        array = numpy.asarray(value)
        content = array.ravel().tolist() if array.dtype.hasobject else array.tobytes()
        return ("numpy", array.dtype.str, array.shape, content, isinstance(value, numpy.generic))
    return None


def _build_array(dtype: str, shape: tuple[int, ...], content: Any, is_scalar: bool) -> object:
    numpy = import_module("numpy")
    if isinstance(content, list):
        array = numpy.fromiter(content, object, len(content))
    else:
        array = numpy.frombuffer(content, dtype).copy()
    return array.reshape(shape)[()] if is_scalar else array.reshape(shape)


def _build_enum_member(module: str, name: str, value: object) -> object:
    """Return the enum member, or its value if the class is not loaded. Never import a module."""
    enum_type = getattr(sys.modules.get(module), name, None)
    return (
        enum_type(value) if isinstance(enum_type, type) and issubclass(enum_type, Enum) else value
    )


_BUILDERS: dict[str, Callable[..., object]] = {
    **{kind.__name__: kind for kind in (*_CONSTRUCTOR_ARGUMENTS, defaultdict)},
    "enum": _build_enum_member,
    "namedtuple": lambda name, fields, items: namedtuple(name, fields, rename=True)(*items),
    "numpy": _build_array,
}


def update_in_place(target: Any, source: Any) -> None:
    """Apply to `target` the changes that the peer made to its copy, `source`."""
    if type(target) is not type(source):
        return
    if isinstance(target, list | bytearray):
        target[:] = source
    elif isinstance(target, dict | set):
        target.clear()
        target.update(source)
    elif type(target).__name__ == "ndarray" and target.flags.writeable:
        target[...] = source
