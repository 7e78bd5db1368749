"""What `cuda.core.system` called things before 1.0."""

from __future__ import annotations

from enum import Enum, IntEnum, StrEnum
from typing import Any


class BrandType(StrEnum):
    """The values of `Device.brand`."""

    BRAND_UNKNOWN = "Unknown"
    BRAND_QUADRO = "Quadro"
    BRAND_TESLA = "Tesla"
    BRAND_NVS = "NVS"
    BRAND_GRID = "GRID"
    BRAND_GEFORCE = "GeForce"
    BRAND_TITAN = "Titan"
    BRAND_NVIDIA_VAPPS = "NVIDIA vApps"
    BRAND_NVIDIA_VPC = "NVIDIA VPC"
    BRAND_NVIDIA_VCS = "NVIDIA VCS"
    BRAND_NVIDIA_VWS = "NVIDIA VWS"
    BRAND_NVIDIA_CLOUD_GAMING = "NVIDIA Cloud Gaming"
    BRAND_NVIDIA_VGAMING = BRAND_NVIDIA_CLOUD_GAMING
    BRAND_QUADRO_RTX = "Quadro RTX"
    BRAND_NVIDIA_RTX = "NVIDIA RTX"
    BRAND_NVIDIA = "NVIDIA"
    BRAND_GEFORCE_RTX = "GeForce RTX"
    BRAND_TITAN_RTX = "Titan RTX"


class NvlinkVersion(tuple[int, ...], Enum):
    """The values of `NvlinkInfo.version`."""

    VERSION_INVALID = ()
    VERSION_1_0 = (1, 0)
    VERSION_2_0 = (2, 0)
    VERSION_2_2 = (2, 2)
    VERSION_3_0 = (3, 0)
    VERSION_3_1 = (3, 1)
    VERSION_4_0 = (4, 0)
    VERSION_5_0 = (5, 0)


class PcieUtilCounter(IntEnum):
    PCIE_UTIL_TX_BYTES = 0
    PCIE_UTIL_RX_BYTES = 1


class TemperatureSensors(IntEnum):
    TEMPERATURE_GPU = 0


Pstates = IntEnum("Pstates", {f"PSTATE_{n}": n for n in range(16)} | {"PSTATE_UNKNOWN": 32}, module=__name__)  # type: ignore[misc]


def getter_of(attribute: property) -> Any:
    """A method that returns a property, from when it was one."""
    return lambda self: attribute.__get__(self)
