"""What all types share: identity, pickling, and the spellings `T[:, ::1]` and `T(args...)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from cupola._pickling import versioned

if TYPE_CHECKING:
    from cupola.types._arrays import Array

_instances: WeakValueDictionary[tuple[type, Any], Type] = WeakValueDictionary()


class _Interned(type):
    """Makes equal types one object, so that `is` works on them."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        made = super().__call__(*args, **kwargs)
        key = made.key
        made._hash = hash(key)
        return _instances.setdefault((type(made), key), made)


class Type(metaclass=_Interned):
    """The type of a value in a kernel. Types are immutable, and equal ones are the same object."""

    _hash: int

    def __init__(self, name: str) -> None:
        self.name = name

    def _arguments(self) -> tuple[Any, ...]:
        """The constructor's arguments."""
        return (self.name,)

    @property
    def key(self) -> Any:
        """What tells this type from the others of its class."""
        return self._arguments()

    def __repr__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Type):
            return self is other or (type(self) is type(other) and self.key == other.key)
        from cupola.types._numba import equals_numba_type

        return equals_numba_type(self, other) or NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(type(self), *self._arguments())

    def __call__(self, *args: Any) -> Any:
        """With types, the signature that takes them and returns this type. With one value, that value cast."""
        from cupola.types._numba import is_numba_type
        from cupola.types._signature import signature

        if len(args) == 1 and not isinstance(args[0], Type) and not is_numba_type(args[0]):
            return self.cast_python_value(args[0])
        return signature(self, *args)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> Array:
        """An array of this type: `[:, :]` has any layout, `[:, ::1]` is C-contiguous and `[::1, :]` Fortran."""
        from cupola.types._arrays import Array

        axes = axes if isinstance(axes, tuple) else (axes,)
        if not all(isinstance(axis, slice) and axis in (slice(None), slice(None, None, 1)) for axis in axes):
            raise KeyError(f"each axis of an array type is written : or ::1, as in {self}[:, ::1]")
        layout = "C" if not axes or axes[-1].step == 1 else "F" if axes[0].step == 1 else "A"
        return Array(self, len(axes), layout)

    # Without this, `__getitem__` would make every type look like a sequence.
    __iter__: Any = None

    def cast_python_value(self, value: Any) -> Any:
        """Converts a host value to this type."""
        raise TypeError(f"cannot cast {value!r} to {self}: only number types cast values")


def checked_type(value: Any) -> Type:
    """A constructor's argument as a type."""
    if isinstance(value, Type):
        return value
    from cupola.types._conversion import as_type

    return as_type(value)


def checked_count(value: Any, what: str) -> int:
    """A constructor's argument as a number of things."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be an integer, not {value!r}")
    if value < 0:
        raise ValueError(f"{what} cannot be negative, and is {value}")
    return int(value)
