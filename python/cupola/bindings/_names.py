"""The Python spellings of C names, as cuda.bindings has them."""

from __future__ import annotations

import keyword
import os
import re

from cupola.bindings._tables import Table

#: The APIs that also have short names (`nvml.device_get_name`), with the prefix that those leave out.
PREFIXES = {"nvjitlink": "nvJitLink", "nvvm": "nvvm", "nvml": "nvml", "nvfatbin": "nvFatbin", "cufile": "cuFile"}

_PARAMETERS = {"len": "length", "type": "typename", "bytes": "numbytes", "format": "pformat", "input": "input_"}

_IRREGULAR = {
    "device_get_min_max_clock_of_p_state": "nvmlDeviceGetMinMaxClockOfPState",
    "device_get_nv_link_telemetry_samples_v1": "nvmlDeviceGetNvLinkTelemetrySamples_v1",
}

#: cuFile's structs that have a NumPy type.
DTYPES = {
    "descr_dtype": "CUfileDescr_t",
    "io_events_dtype": "CUfileIOEvents_t",
    "io_params_dtype": "CUfileIOParams_t",
    "io_vec_dtype": "CUfileIOVec_t",
    "op_counter_dtype": "CUfileOpCounter_t",
    "per_gpu_stats_dtype": "CUfilePerGpuStats_t",
    **{f"stats_level{level}_dtype": f"CUfileStatsLevel{level}_t" for level in (1, 2, 3)},
}

#: NVML's groups of macros that are offered as enums, with the prefix that their members leave out.
_MACRO_ENUMS = {
    "AdaptiveClockingInfoStatus": "NVML_ADAPTIVE_CLOCKING_INFO_STATUS_",
    "AffinityScope": "NVML_AFFINITY_SCOPE_",
    "BusType": "NVML_BUS_TYPE_",
    "C2CPowerState": "NVML_C2C_POWER_STATE_",
    "CCAcceptingClientRequests": "NVML_CC_ACCEPTING_CLIENT_REQUESTS_",
    "CCSystemCpuCaps": "NVML_CC_SYSTEM_CPU_CAPS_",
    "CCSystemDevtoolsMode": "NVML_CC_SYSTEM_DEVTOOLS_MODE_",
    "CCSystemEnvironment": "NVML_CC_SYSTEM_ENVIRONMENT_",
    "CCSystemFeature": "NVML_CC_SYSTEM_FEATURE_",
    "CCSystemGpus": "NVML_CC_SYSTEM_GPUS_",
    "CCSystemMultiGpu": "NVML_CC_SYSTEM_MULTIGPU_",
    "ClocksEventReasons": "nvmlClocks",
    "ComputeInstanceEngineProfile": "NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_",
    "ComputeInstanceProfile": "NVML_COMPUTE_INSTANCE_(?=PROFILE_(?!CAPS))",
    "ComputeInstanceProfileCaps": "NVML_COMPUTE_INSTANCE_PROFILE_CAPS_",
    "DeviceArch": "NVML_DEVICE_ARCH_",
    "DeviceMig": "NVML_DEVICE_MIG_",
    "EventType": "nvmlEvent(Type)?",
    "FanControlPolicy": "NVML_FAN_POLICY_",
    "FieldId": "NVML_FI_",
    "GpuFabricHealthMaskAccessTimeout": "NVML_GPU_FABRIC_HEALTH_MASK_ACCESS_TIMEOUT_RECOVERY_",
    "GpuFabricHealthMaskDegradedBw": "NVML_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_",
    "GpuFabricHealthMaskIncorrectConfiguration": "NVML_GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_",
    "GpuFabricHealthMaskRouteRecovery": "NVML_GPU_FABRIC_HEALTH_MASK_ROUTE_RECOVERY_",
    "GpuFabricHealthMaskRouteUnhealthy": "NVML_GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_",
    "GpuFabricHealthSummary": "NVML_GPU_FABRIC_HEALTH_SUMMARY_",
    "GpuFabricState": "NVML_GPU_FABRIC_STATE_",
    "GpuInstanceProfile": "NVML_GPU_INSTANCE_(?=PROFILE_(?!CAPS))",
    "GpuInstanceProfileCaps": "NVML_GPU_INSTANCE_PROFILE_CAPS_",
    "GridLicenseExpiryEnum": "NVML_GRID_LICENSE_EXPIRY_",
    "GridLicenseState": "NVML_GRID_LICENSE_STATE_",
    "InitFlag": "NVML_INIT_FLAG_",
    "NvFBCSessionFlag": "NVML_NVFBC_SESSION_FLAG_",
    "NvlinkFirmwareUcodeType": "NVML_NVLINK_FIRMWARE_UCODE_TYPE_",
    "NvlinkLowPowerThreshold": "NVML_NVLINK_LOW_POWER_THRESHOLD_(?!UNIT)",
    "NvlinkLowPowerThresholdUnit": "NVML_NVLINK_LOW_POWER_THRESHOLD_(?=UNIT)",
    "NvlinkPowerState": "NVML_NVLINK_POWER_STATE_",
    "NvlinkState": "NVML_NVLINK_STATE_",
    "PcieAtomicsCap": "NVML_PCIE_ATOMICS_CAP_",
    "PcieLinkMaxSpeed": "NVML_PCIE_LINK_MAX_",
    "PowerMizerMode": "NVML_POWER_MIZER_MODE_",
    "PowerScope": "NVML_POWER_SCOPE_",
    "PowerSmoothingProfileParam": "NVML_POWER_SMOOTHING_PROFILE_PARAM_",
    "PowerSource": "NVML_POWER_SOURCE_",
    "RUSD": "NVML_RUSD_",
    "SystemEventType": "nvmlSystemEventType(?!Count)",
    "VgpuPgpu": "NVML_VGPU_PGPU_",
    "VgpuPgpuVirtualizationCapMigration": "NVML_VGPU_PGPU_VIRTUALIZATION_CAP_MIGRATION_",
    "VgpuSchedulerArr": "NVML_VGPU_SCHEDULER_ARR_",
    "VgpuSchedulerEngineType": "NVML_VGPU_SCHEDULER_ENGINE_TYPE_",
    "VgpuSchedulerPolicy": "NVML_VGPU_SCHEDULER_POLICY_",
    "VgpuVirtualizationCapMigration": "NVML_VGPU_VIRTUALIZATION_CAP_MIGRATION_",
}


def snake_case(name: str) -> str:
    """ "device_get_nvlink_state" for "DeviceGetNvLinkState"."""
    name = name.replace("NvLink", "Nvlink").replace("P2P", "P2p").replace("PState", "Pstate").replace("MHz", "Mhz")
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def type_name(api: str, name: str) -> str:
    """ "Descr" for "CUfileDescr_t". cuFile writes its prefix in several ways."""
    prefix = PREFIXES.get(api)
    return re.sub(f"(?i)^{prefix}", "", name).removesuffix("_t") if prefix else name


def identifier(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def parameter_name(api: str, name: str) -> str:
    return identifier(snake_case(name) if api in PREFIXES else _PARAMETERS.get(name, name))


def field_names(api: str, name: str) -> list[str]:
    """Every spelling of a struct's field, the one to show first."""
    if api not in PREFIXES:
        return [identifier(name)]
    short = identifier(snake_case(name))
    reserved = [f"{short}_"] if short in ("base", "data", "device", "flags", "max", "min", "size") else []
    return list(dict.fromkeys([short, identifier(name), short.replace("mhz", "m_hz"), *reserved]))


def member_names(api: str, members: dict[str, int]) -> dict[str, int]:
    """An enum's members. With short names, each is there with and without the words that all of them begin with."""
    if api not in PREFIXES:
        return members
    words = os.path.commonprefix([name for name in members if not name.endswith("COUNT")] or list(members)).count("_")
    named: dict[str, int] = {}
    for dropped in range(words, -1, -1):
        for name, value in members.items():
            short = name.split("_", dropped)[-1]
            if short.isidentifier():
                named.setdefault(short, value)
    return named


def macro_enum(api: str, name: str, constants: dict[str, int]) -> dict[str, int]:
    """The members of the group of macros called `name`; empty if there is none."""
    if api != "nvml" or name not in _MACRO_ENUMS:
        return {}
    prefix = re.compile(_MACRO_ENUMS[name])
    found = {macro[match.end() :]: value for macro, value in constants.items() if (match := prefix.match(macro))}
    return {short if short.isupper() else snake_case(short).upper(): value for short, value in found.items()}


def _has_macros(name: str, constants: dict[str, int]) -> bool:
    start = _MACRO_ENUMS[name].partition("(")[0]
    return any(macro.startswith(start) and re.match(_MACRO_ENUMS[name], macro) for macro in constants)


def short_names(api: str, table: Table) -> dict[str, str]:
    """From each short name to the C name that it stands for. A group of macros stands for itself."""
    if api not in PREFIXES:
        return {}
    cut = len(PREFIXES[api])
    names = {name: name for name in _MACRO_ENUMS if api == "nvml" and _has_macros(name, table["constants"])}
    for name in [*table["enums"], *table["structs"], *table["aliases"]]:
        if name[:cut].lower() == api and not name.endswith(("_st", "_enum")):
            names[type_name(api, name)] = name
    for name, function in table["functions"].items():
        names[snake_case(name[cut:])] = names[snake_case(function.get("symbol", name)[cut:])] = name
    names.update({name[cut + 1 :]: name for name in table["constants"] if name.startswith(f"{api.upper()}_")})
    names |= {peers: name for peers, name in _IRREGULAR.items() if name in table["functions"]}
    return {short: name for short, name in names.items() if short.isidentifier()}


#: The runtime's inline functions that only fill a struct: its type, and which argument goes in which field.
CONSTRUCTORS = {
    "make_cudaExtent": ("cudaExtent", {"w": "width", "h": "height", "d": "depth"}),
    "make_cudaPos": ("cudaPos", {"x": "x", "y": "y", "z": "z"}),
    "make_cudaPitchedPtr": ("cudaPitchedPtr", {"d": "ptr", "p": "pitch", "xsz": "xsize", "ysz": "ysize"}),
    "cudaCreateChannelDesc": ("cudaChannelFormatDesc", {name: name for name in "xyzwf"}),
}


def extra_names(api: str) -> list[str]:
    """What cuda.bindings has beyond the library's own names."""
    if api == "runtime":
        return ["sizeof", "getLocalRuntimeVersion", *CONSTRUCTORS]
    if api == "nvml":
        from cupola.bindings._nvml_errors import CLASSES

        return ["sizeof", "check_status", *CLASSES]
    if api == "cufile":
        return ["sizeof", "cuFileError", "op_status_error", *DTYPES]
    return ["sizeof", f"{PREFIXES[api]}Error"] if api in PREFIXES else ["sizeof"]
