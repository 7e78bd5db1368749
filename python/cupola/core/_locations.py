"""The host as a place for memory, and live sets of the places that can reach some memory."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, MutableSet
from typing import Any, ClassVar

from cupola._core import Device, DeviceMemoryResource, ManagedBuffer
from cupola._pickling import versioned


class Host:
    """The host's memory: anywhere, on the NUMA node `numa_id`, or on the calling thread's node."""

    __slots__ = ("__weakref__", "_key")
    _instances: ClassVar[dict[tuple[int | None, bool], Host]] = {}
    _key: tuple[int | None, bool]

    def __new__(cls, numa_id: int | None = None, *, is_numa_current: bool = False) -> Host:  # noqa: PYI034
        if numa_id is not None and is_numa_current:
            raise ValueError("numa_id and is_numa_current are mutually exclusive")
        if numa_id is not None and (type(numa_id) is not int or numa_id < 0):
            raise ValueError(f"numa_id must be a non-negative int, got {numa_id!r}")
        host = super().__new__(cls)
        host._key = (numa_id, bool(is_numa_current))
        return cls._instances.setdefault(host._key, host)

    @classmethod
    def numa_current(cls) -> Host:
        """The node of whichever thread uses this location."""
        return cls(is_numa_current=True)

    @property
    def numa_id(self) -> int | None:
        """The NUMA node, if one was named."""
        return self._key[0]

    @property
    def is_numa_current(self) -> bool:
        """Whether this is the calling thread's node."""
        return self._key[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(Host.numa_current) if self.is_numa_current else versioned(Host, self.numa_id)

    def __repr__(self) -> str:
        if self.is_numa_current:
            return "Host.numa_current()"
        return "Host()" if self.numa_id is None else f"Host(numa_id={self.numa_id})"


class _LiveSet(MutableSet[Any]):
    """A set that the driver holds."""

    @abstractmethod
    def _members(self) -> list[Any]: ...

    @abstractmethod
    def _assign(self, members: Iterable[Any]) -> None: ...

    @staticmethod
    def _member(value: object) -> object:
        """A device ordinal stands for its device."""
        return next((each for each in Device.get_all_devices() if each.device_id == value), value)

    @classmethod
    def _from_iterable(cls, members: Iterable[Any]) -> set[Any]:
        return set(members)

    def _union(self, groups: Iterable[Iterable[Any]]) -> set[Any]:
        return {self._member(value) for group in groups for value in group}

    def __contains__(self, value: object) -> bool:
        return self._member(value) in self._members()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members())

    def __len__(self) -> int:
        return len(self._members())

    def add(self, value: Any) -> None:
        self.update([value])

    def discard(self, value: Any) -> None:
        self.difference_update([value])

    def update(self, *others: Iterable[Any]) -> None:
        self._assign(self._union([self, *others]))

    def difference_update(self, *others: Iterable[Any]) -> None:
        self._assign(set(self) - self._union(others))

    def intersection_update(self, *others: Iterable[Any]) -> None:
        self._assign(set(self).intersection(*(self._union([other]) for other in others)))

    def symmetric_difference_update(self, other: Iterable[Any]) -> None:
        self._assign(set(self) ^ self._union([other]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._members()})"


class PeerAccess(_LiveSet):
    """The other devices that can use a pool's buffers."""

    def __init__(self, pool: DeviceMemoryResource) -> None:
        self._pool = pool

    def _members(self) -> list[Any]:
        return self._pool._peers()

    def _assign(self, members: Iterable[Any]) -> None:
        self._pool.peer_accessible_by = members


class AccessedBy(_LiveSet):
    """The devices, and the host, that keep a managed buffer mapped wherever it moves."""

    def __init__(self, buffer: ManagedBuffer) -> None:
        self._buffer = buffer

    def _members(self) -> list[Any]:
        return self._buffer._accessed_by()

    def _assign(self, members: Iterable[Any]) -> None:
        before, after = set(self), self._union([members])
        for place in after - before:
            self._buffer._set_accessed_by(place, True)
        for place in before - after:
            self._buffer._set_accessed_by(place, False)
