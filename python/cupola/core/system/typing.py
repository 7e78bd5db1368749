"""The enums of `cupola.core.system`. Wherever one is taken, its string will do, and so will NVML's own integer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum, StrEnum, auto
from typing import Any, Self, TypeVar

from cupola.bindings import nvml

__all__ = [
    "AddressingMode",
    "AffinityScope",
    "ClockId",
    "ClockType",
    "ClocksEventReasons",
    "CoolerControl",
    "CoolerTarget",
    "DeviceArch",
    "EventType",
    "FanControlPolicy",
    "FieldId",  # noqa: F822
    "GpuP2PCapsIndex",
    "GpuP2PStatus",
    "GpuTopologyLevel",
    "InforomObject",
    "SystemEventType",
    "TemperatureThresholds",
    "ThermalController",
    "ThermalTarget",
]

_Class = TypeVar("_Class", bound=type)
_counterparts: dict[type, tuple[str, str, dict[str, str]]] = {}


class _Choice(StrEnum):
    """A string enum whose members stand for those of an NVML enum."""

    @property
    def _code(self) -> int:
        enum, prefix, renamed = _counterparts[type(self)]
        return int(getattr(nvml, enum)[renamed.get(self.name, prefix + self.name)])

    @classmethod
    def _from_code(cls, code: int) -> Self | None:
        return next((member for member in cls if member._code == code), None)

    @classmethod
    def _from_mask(cls, mask: int) -> list[Self]:
        return [member for member in cls if member._code & mask]

    @classmethod
    def _to_mask(cls, given: str | int | Iterable[str | int]) -> int:
        mask = 0
        for each in [given] if isinstance(given, str | int) else given:
            mask |= each if isinstance(each, int) else cls(each)._code
        return mask

    @classmethod
    def _missing_(cls, value: object) -> Self:
        member = cls._from_code(value) if isinstance(value, int) else None
        if member is None:
            raise ValueError(
                f"{value!r} is not a valid {cls.__name__}: choose from {', '.join(repr(each.value) for each in cls)}"
            )
        return member


def _stands_for(enum: str, formerly: str = "", prefix: str = "", **renamed: str) -> Callable[[_Class], _Class]:
    """Names the NVML enum, whose members have `prefix` or are `renamed`. Before 1.0, ours began with `formerly`."""

    def register(cls: Any) -> Any:
        _counterparts[cls] = enum, prefix, renamed
        for member in cls:
            theirs = renamed.get(member.name, prefix + member.name)
            for old in {formerly + member.name, formerly + theirs} - {*cls.__members__}:
                setattr(cls, old, member)
        return cls

    return register


@_stands_for("DeviceAddressingModeType", "DEVICE_ADDRESSING_MODE_")
class AddressingMode(_Choice):
    """How the GPU reaches ordinary host memory: by the kernel's paging (HMM) or in hardware (ATS)."""

    HMM = auto()
    ATS = auto()


@_stands_for("AffinityScope")
class AffinityScope(_Choice):
    NODE = auto()
    SOCKET = auto()


@_stands_for("ClockId")
class ClockId(_Choice):
    CURRENT = auto()
    CUSTOMER_BOOST_MAX = auto()


@_stands_for("ClockType", "CLOCK_", MEMORY="MEM")
class ClockType(_Choice):
    GRAPHICS = auto()
    SM = auto()
    MEMORY = auto()
    VIDEO = auto()


_THROTTLES = ("HW_SLOWDOWN", "HW_THERMAL_SLOWDOWN", "HW_POWER_BRAKE_SLOWDOWN")


@_stands_for("ClocksEventReasons", "", "EVENT_REASON_", **{name: f"THROTTLE_REASON_{name}" for name in _THROTTLES})
class ClocksEventReasons(_Choice):
    """Why the clocks are below their maximum."""

    NONE = auto()
    GPU_IDLE = auto()
    APPLICATIONS_CLOCKS_SETTING = auto()
    SW_POWER_CAP = auto()
    HW_SLOWDOWN = auto()
    SYNC_BOOST = auto()
    SW_THERMAL_SLOWDOWN = auto()
    HW_THERMAL_SLOWDOWN = auto()
    HW_POWER_BRAKE_SLOWDOWN = auto()
    DISPLAY_CLOCK_SETTING = auto()
    BOARD_LIMIT = auto()
    RELIABILITY = auto()


@_stands_for("CoolerControl", "THERMAL_COOLER_SIGNAL_")
class CoolerControl(_Choice):
    TOGGLE = auto()
    VARIABLE = auto()


@_stands_for("CoolerTarget", "THERMAL_")
class CoolerTarget(_Choice):
    NONE = auto()
    GPU = auto()
    MEMORY = auto()
    POWER_SUPPLY = auto()


@_stands_for("EventType")
class EventType(_Choice):
    NONE = auto()
    SINGLE_BIT_ECC_ERROR = auto()
    DOUBLE_BIT_ECC_ERROR = auto()
    PSTATE = auto()
    XID_CRITICAL_ERROR = auto()
    CLOCK = auto()
    POWER_SOURCE_CHANGE = auto()
    MIG_CONFIG_CHANGE = auto()
    SINGLE_BIT_ECC_ERROR_STORM = auto()
    DRAM_RETIREMENT_EVENT = auto()
    DRAM_RETIREMENT_FAILURE = auto()
    NON_FATAL_POISON_ERROR = auto()
    FATAL_POISON_ERROR = auto()
    GPU_UNAVAILABLE_ERROR = auto()
    GPU_RECOVERY_ACTION = auto()


@_stands_for("FanControlPolicy", TEMPERATURE_CONTROLLED="TEMPERATURE_CONTINOUS_SW")
class FanControlPolicy(_Choice):
    TEMPERATURE_CONTROLLED = auto()
    MANUAL = auto()


@_stands_for("GpuP2PCapsIndex", "P2P_CAPS_INDEX_")
class GpuP2PCapsIndex(_Choice):
    READ = auto()
    WRITE = auto()
    NVLINK = auto()
    ATOMICS = auto()
    PCI = auto()
    PROP = auto()
    UNKNOWN = auto()


@_stands_for("GpuP2PStatus", "P2P_STATUS_")
class GpuP2PStatus(_Choice):
    OK = auto()
    CHIPSET_NOT_SUPPORTED = "chipset not supported"
    GPU_NOT_SUPPORTED = "GPU not supported"
    IOH_TOPOLOGY_NOT_SUPPORTED = "IOH topology not supported"
    DISABLED_BY_REGKEY = "disabled by regkey"
    NOT_SUPPORTED = "not supported"
    UNKNOWN = auto()


@_stands_for("GpuTopologyLevel", "TOPOLOGY_")
class GpuTopologyLevel(_Choice):
    """What lies between two GPUs, from one board to the whole machine."""

    INTERNAL = auto()
    SINGLE = auto()
    MULTIPLE = auto()
    HOSTBRIDGE = auto()
    NODE = auto()
    SYSTEM = auto()


@_stands_for("InforomObject", "INFOROM_")
class InforomObject(_Choice):
    OEM = auto()
    ECC = auto()
    POWER = auto()
    DEN = auto()


@_stands_for("SystemEventType", BIND="GPU_DRIVER_BIND", UNBIND="GPU_DRIVER_UNBIND")
class SystemEventType(_Choice):
    UNBIND = auto()
    BIND = auto()


@_stands_for("TemperatureThresholds", "TEMPERATURE_THRESHOLD_")
class TemperatureThresholds(_Choice):
    SHUTDOWN = auto()
    SLOWDOWN = auto()
    MEM_MAX = auto()
    GPU_MAX = auto()
    ACOUSTIC_MIN = auto()
    ACOUSTIC_CURR = auto()
    ACOUSTIC_MAX = auto()
    GPS_CURR = auto()


@_stands_for("ThermalController")
class ThermalController(_Choice):
    GPU_INTERNAL = auto()
    ADM1032 = auto()
    ADT7461 = auto()
    MAX6649 = auto()
    MAX1617 = auto()
    LM99 = auto()
    LM89 = auto()
    LM64 = auto()
    G781 = auto()
    ADT7473 = auto()
    SBMAX6649 = auto()
    VBIOSEVT = auto()
    OS = auto()
    NVSYSCON_CANOAS = auto()
    NVSYSCON_E551 = auto()
    MAX6649R = auto()
    ADT7473S = auto()
    UNKNOWN = auto()


@_stands_for("ThermalTarget")
class ThermalTarget(_Choice):
    NONE = auto()
    GPU = auto()
    MEMORY = auto()
    POWER_SUPPLY = auto()
    BOARD = auto()
    VCD_BOARD = auto()
    VCD_INLET = auto()
    VCD_OUTLET = auto()
    ALL = auto()


class DeviceArch(IntEnum):
    """The architecture, in NVML's numbering: a later one is greater."""

    KEPLER = 2
    MAXWELL = 3
    PASCAL = 4
    VOLTA = 5
    TURING = 6
    AMPERE = 7
    ADA = 8
    HOPPER = 9
    BLACKWELL = 10
    UNKNOWN = 0xFFFFFFFF


def __getattr__(name: str) -> Any:
    if name != "FieldId":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return nvml.FieldId
