"""Named views of the numbered attributes that the driver keeps for its objects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Self, TypeVar, overload

from cupola._core import Context, Device, MemoryResource, SMResource, WorkqueueResource

_Value = TypeVar("_Value", int, bool)
_Owner = TypeVar("_Owner")


class Attribute(Generic[_Value]):
    """The attribute that has this `number` in the driver's enum."""

    def __init__(
        self, number: int, kind: Callable[[int], _Value], doc: str | None = None, *, writable: bool = False
    ) -> None:
        self._number = number
        self._kind: Callable[[int], _Value] = kind
        self._writable = writable
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, view: None, owner: type) -> Self: ...
    @overload
    def __get__(self, view: AttributeView, owner: type) -> _Value: ...
    def __get__(self, view: AttributeView | None, owner: type) -> Any:
        return self if view is None else view._present(self._name, self._kind(view._read(self._number)))

    def __set__(self, view: AttributeView, value: _Value) -> None:
        if not self._writable:
            raise AttributeError(f"{self._name} is read-only")
        view._write(self._number, int(value))


def owner_given(view: object, owner: _Owner | None) -> _Owner:
    """Refuses to make a view of nothing."""
    if owner is None:
        raise RuntimeError(
            f"{type(view).__name__} cannot be instantiated directly: get it from the object it describes"
        )
    return owner


class AttributeView:
    """Reads from the driver at each access."""

    def __init__(self, source: Any = None) -> None:
        self._source = owner_given(self, source)

    def _read(self, number: int) -> int:
        value: int = self._source._attribute(number)
        return value

    def _write(self, number: int, value: int) -> None:
        self._source._set_attribute(number, value)

    def _present(self, name: str, value: int) -> Any:
        return value

    def __repr__(self) -> str:
        names = sorted(name for name, member in vars(type(self)).items() if isinstance(member, Attribute))
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)}' for name in names)})"


class MemPoolAttributes(AttributeView):
    """A pool's policy, which can be set, and its usage in bytes. Setting a high-water mark to zero resets it."""

    reuse_follow_event_dependencies = Attribute(
        1, bool, "Reuse frees that events order before the allocation.", writable=True
    )
    reuse_allow_opportunistic = Attribute(2, bool, "Reuse frees that have already happened.", writable=True)
    reuse_allow_internal_dependencies = Attribute(3, bool, "Make streams wait in order to reuse memory.", writable=True)
    release_threshold = Attribute(4, int, "How much free memory survives a synchronisation.", writable=True)
    reserved_mem_current = Attribute(5, int, "The memory that the pool holds.")
    reserved_mem_high = Attribute(6, int, "The most that it has held.", writable=True)
    used_mem_current = Attribute(7, int, "The memory in its buffers.")
    used_mem_high = Attribute(8, int, "The most that its buffers have had.", writable=True)


class GraphMemoryResourceAttributes(AttributeView):
    """The memory of a device's graphs, in bytes. Setting a high-water mark to zero resets it."""

    used_mem_current = Attribute(0, int, "The memory that graphs use.")
    used_mem_high = Attribute(1, int, "The most that they have used.", writable=True)
    reserved_mem_current = Attribute(2, int, "The memory that is set aside for graphs.")
    reserved_mem_high = Attribute(3, int, "The most that has been set aside.", writable=True)


class ComputeCapability(NamedTuple):
    """The generation of a device."""

    major: int
    minor: int


class DeviceResources:
    """The hardware that a device has, or that a context may use."""

    def __init__(self, source: Device | Context | None = None) -> None:
        self._source = owner_given(self, source)

    @property
    def sm(self) -> SMResource:
        """The multiprocessors."""
        return SMResource._of(self._source)

    @property
    def workqueue(self) -> WorkqueueResource:
        """The work queues. It needs a CUDA 13.1 driver."""
        return WorkqueueResource._of(self._source)

    def __repr__(self) -> str:
        return f"<DeviceResources of {self._source!r}>"


def describe_resource(resource: MemoryResource) -> str:
    words = [type(resource).__name__]
    if type(resource).__module__ == MemoryResource.__module__ and type(resource) is not MemoryResource:
        if resource.device_id >= 0:
            words.append(f"device_id={resource.device_id}")
        words += [state for state in ("ipc_enabled", "mapped", "closed") if getattr(resource, f"is_{state}", False)]
    return f"<{' '.join(words)}>"
