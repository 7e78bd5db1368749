"""The types of the values that the C APIs pass as `void*` beside an attribute."""

from __future__ import annotations

import re

# For each enum, patterns for its members in lower case without underscores. The first that is found wins.
_TYPES = {
    "CUpointer_attribute": {
        "context": "CUcontext",
        "devicepointer|rangestartaddr|mappingbaseaddr": "CUdeviceptr",
        "hostpointer": "void*",
        "p2ptokens": "CUDA_POINTER_ATTRIBUTE_P2P_TOKENS",
        "mempoolhandle": "CUmemoryPool",
        "bufferid|size$|allowedhandletypes|memoryblockid": "unsigned long long",
        "syncmemops|attributeis|mapped": "bool",
        "ordinal": "int",
        "": "unsigned int",
    },
    "CUmemPool_attribute|cudaMemPoolAttr|CUgraphMem_attribute|cudaGraphMemAttributeType": {
        "threshold|mem(current|high)|maxpoolsize": "uint64",
        "": "int",
    },
    "CUmem_range_attribute|cudaMemRangeAttribute": {"accessedby": "int[]", "": "int"},
    "CUcoredumpSettings": {"file|pipe": "char[1024]", "flags": "unsigned int", "": "bool"},
    "CUmemAllocationHandleType": {"fabric": "CUmemFabricHandle", "posix": "int", "": "void*"},
    "cudaMemAllocationHandleType": {"fabric": "cudaMemFabricHandle_t", "posix": "int", "": "void*"},
    "CUmemRangeHandleType": {"": "int"},
    "CUlogicalEndpointIpcHandleType": {"": "CUlogicalEndpointFabricHandle"},
}


def attribute_type(api: str, enum: str, member: str) -> str:
    """The C type of the value. "int[]" has as many items as the caller gives room for."""
    patterns = next(types for enums, types in _TYPES.items() if enum in enums.split("|"))
    plain = member.replace("_", "").lower()
    type = next(type for pattern, type in patterns.items() if re.search(pattern, plain))
    return type if type != "uint64" else "cuuint64_t" if api == "driver" else "unsigned long long"
