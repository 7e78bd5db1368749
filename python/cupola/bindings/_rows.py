"""cuFile's structs, which come in rows and have NumPy types."""

from __future__ import annotations

import operator
from typing import Any, ClassVar, Self

from cupola.bindings import _names
from cupola.bindings._structs import Struct
from cupola.bindings._tables import PRIMITIVES


class Row(Struct):
    """`Class(size)` is that many structs in a row, which an index picks from. Its own fields are the first one's."""

    __slots__ = ("_items",)
    _items: list[Self]
    _types: ClassVar[Any]
    _c_name: ClassVar[str]

    def __new__(cls, size: Any = None, **fields: Any) -> Self:
        if not isinstance(size, int) and not hasattr(size, "bit_count"):
            return super().__new__(cls, size, **fields)  # type: ignore[call-arg]
        if not 1 <= size <= _LONGEST:
            raise ValueError(f"{cls.__name__}() takes the number of structs, from 1 to {_LONGEST}, not {size}")
        if fields:
            raise TypeError(f"{cls.__name__}() takes either a number of structs or the fields of one")
        box = cls._types.list_box(cls._c_name, int(size))
        first: Self = box.value[0]
        first._items = box.value[:size]
        return first

    @classmethod
    def _describe(cls, types: Any, name: str) -> None:
        """Arrays of numbers, which are histograms, are read as NumPy's."""
        cls._types, cls._c_name = types, name
        for field, (type, *_) in types.find(name)[2]["fields"].items():
            if type.startswith("uint64_t["):
                setattr(cls, field, _array_field(field))

    @classmethod
    def from_ptr(cls, ptr: int, size: int = 1, readonly: bool = False, owner: object = None) -> Self:
        """A view of the structs at an address. With no `owner` of that memory, a single struct is copied."""
        import ctypes

        if not ptr:
            raise ValueError("the address is null")
        memory = (ctypes.c_char * (size * cls._types.size(cls._c_name))).from_address(ptr)
        vars(memory)["owner"] = owner
        return cls.from_data(bytearray(memory) if size == 1 and owner is None else memory)

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """A view of the structs in a buffer, such as a NumPy array of their type."""
        import numpy as np

        step = cls._types.size(cls._c_name)
        memory = data.view(np.uint8).reshape(-1) if isinstance(data, np.ndarray) else np.frombuffer(data, np.uint8)
        if not memory.size or memory.size % step:
            raise ValueError(f"the buffer has {memory.size} bytes, and each {cls.__name__} has {step}")
        first = cls(memory)
        first._items = [cls(item) for item in memory.reshape(-1, step)]
        return first

    def __len__(self) -> int:
        return len(getattr(self, "_items", [self]))

    def __getitem__(self, index: int) -> Self:
        return getattr(self, "_items", [self])[operator.index(index)]

    def __int__(self) -> int:
        return self.ptr


#: Far above any batch that cuFile takes, and below any address, which other APIs' structs take in this place.
_LONGEST = 1 << 20


def _array_field(name: str) -> property:
    def view(struct: Row) -> Any:
        import numpy as np

        return np.frombuffer(struct, dtype_of(struct._types, struct._c_name))[name][0]

    return property(view, lambda struct, values: view(struct).__setitem__(..., values))


def dtype_of(types: Any, type: str) -> Any:
    """The NumPy type of a C type. Pointers and handles are integers."""
    import numpy as np

    item, _, count = type.removeprefix("const ").partition("[")
    if count:
        return np.dtype((dtype_of(types, item), (int(count[:-1]),)))
    section, _, entry = types.find(item)
    if section != "structs":
        return np.dtype(PRIMITIVES.get(item) or f"i{types.size(item)}")
    fields = entry["fields"]
    return np.dtype(
        {
            "names": [_names.field_names(types.api, name)[0] for name in fields],
            "formats": [dtype_of(types, field[0]) for field in fields.values()],
            "offsets": [field[1] for field in fields.values()],
            "itemsize": entry["size"],
        }
    )
