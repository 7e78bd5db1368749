"""Values that were read from a device at one moment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from cupola.bindings import nvml
from cupola.core.system import exceptions
from cupola.core.system.typing import CoolerControl, CoolerTarget, ThermalController, ThermalTarget

_Reading = TypeVar("_Reading")


def copied(cls: type[_Reading], source: Any) -> _Reading:
    """A reading whose fields are those of `source` with the same names."""
    return cls(*(getattr(source, field.name) for field in fields(cls)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class MemoryInfo:
    """Device memory, in bytes. The driver and the firmware hold what is `reserved`."""

    total: int = 0
    free: int = 0
    used: int = 0
    reserved: int = 0


class BAR1MemoryInfo(MemoryInfo):
    """The window through which the CPU and other devices reach device memory, in bytes."""


@dataclass(frozen=True)
class Utilization:
    """The percentage of the last sample period in which a kernel ran, and in which memory was read or written."""

    gpu: int = 0
    memory: int = 0


@dataclass(frozen=True)
class ClockOffsets:
    clock_offset_mhz: int = 0
    min_offset_mhz: int = 0
    max_offset_mhz: int = 0


@dataclass(frozen=True)
class DeviceAttributes:
    """The share of a GPU that a MIG device has."""

    multiprocessor_count: int = 0
    shared_copy_engine_count: int = 0
    shared_decoder_count: int = 0
    shared_encoder_count: int = 0
    shared_jpeg_count: int = 0
    shared_ofa_count: int = 0
    gpu_instance_slice_count: int = 0
    compute_instance_slice_count: int = 0
    memory_size_mb: int = 0


@dataclass(frozen=True)
class RepairStatus:
    """Whether a repair waits for the next reset."""

    channel_repair_pending: bool = False
    tpc_repair_pending: bool = False


@dataclass(frozen=True)
class CoolerInfo:
    """How the cooler is controlled, and what it cools."""

    signal_type: CoolerControl | None = None
    target: Sequence[CoolerTarget] = ()


@dataclass(frozen=True)
class ThermalSensor:
    """One sensor. Temperatures are in degrees Celsius."""

    controller: ThermalController = ThermalController.UNKNOWN
    target: ThermalTarget = ThermalTarget.NONE
    current_temp: int = 0
    default_min_temp: int = 0
    default_max_temp: int = 0


class ThermalSettings(tuple[ThermalSensor, ...]):
    """The sensors of a device."""


@dataclass(frozen=True)
class GpuDynamicPstatesUtilization:
    """The load of one domain, and the loads at which the performance state changes, in percent."""

    is_present: bool = False
    percentage: int = 0
    inc_threshold: int = 0
    dec_threshold: int = 0


class GpuDynamicPstatesInfo(tuple[GpuDynamicPstatesUtilization, ...]):
    """The load of each domain: graphics, frame buffer, video, bus."""


class ProcessInfo:
    """A process that has a context on the device."""

    def __init__(self, process: Any) -> None:
        self._process = process

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def used_gpu_memory(self) -> int | None:
        """In bytes. None where the operating system, not the driver, manages the memory."""
        return self._process.used_gpu_memory

    @property
    def gpu_instance_id(self) -> int:
        return _on_mig(self._process.gpu_instance_id)

    @property
    def compute_instance_id(self) -> int:
        return _on_mig(self._process.compute_instance_id)

    def __repr__(self) -> str:
        return f"ProcessInfo(pid={self.pid}, used_gpu_memory={self.used_gpu_memory})"


def _on_mig(instance: int | None) -> int:
    if instance is None:
        raise exceptions.NotSupportedError(nvml.Return.ERROR_NOT_SUPPORTED, "the process does not run on a MIG device")
    return instance


class FieldValue:
    """One result of `Device.get_field_values`."""

    def __init__(self, field: Any) -> None:
        self._field = field

    @property
    def field_id(self) -> int:
        """A member of `FieldId`, if that names the field."""
        try:
            return nvml.FieldId(self._field.id[0])
        except ValueError:
            return self._field.id[0]

    @property
    def scope_id(self) -> int:
        return self._field.id[1]

    @property
    def timestamp(self) -> int:
        """When it was read, in microseconds since 1970."""
        return self._field.timestamp

    @property
    def latency_usec(self) -> int:
        return self._field.latency_usec

    @property
    def value(self) -> int | float:
        """Raises the `NvmlError` of this field, if it could not be read."""
        return self._field.value()

    def __repr__(self) -> str:
        try:
            shown = repr(self.value)
        except exceptions.NvmlError as error:
            shown = type(error).__name__
        return f"<FieldValue {getattr(self.field_id, 'name', self.field_id)}: {shown}>"


class FieldValues(tuple[FieldValue, ...]):
    """The results of `Device.get_field_values`. Each field succeeds or fails by itself."""

    def get_all_values(self) -> list[int | float]:
        """Raises the error of the first field that could not be read."""
        return [field.value for field in self]

    def validate(self) -> None:
        """Raises the error of the first field that could not be read."""
        self.get_all_values()
