"""The Python side of a C function: which parameters are arguments, and which are results."""

from __future__ import annotations

from typing import Any, NamedTuple

from cupola.bindings import _names
from cupola.bindings._tables import split_param

STATUS_TYPES = {
    "driver": "CUresult",
    "runtime": "cudaError_t",
    "nvrtc": "nvrtcResult",
    "nvjitlink": "nvJitLinkResult",
    "nvvm": "nvvmResult",
    "nvml": "nvmlReturn_t",
    "nvfatbin": "nvFatbinResult",
    "cufile": "CUfileOpError",
}

# tools/bindgen/roles.txt says what each role means.
_ARGUMENTS = {"in", "inout", "array", "source", "target", "sized", "image", "set", "options", "field_values"}
_ARGUMENTS |= {"row", "string"}
_RESULTS = {"out", "inout", "out_array", "out_bytes", "borrowed", "counted", "get", "gets"}
_RESULTS |= {"text", "query", "fields", "field_values", "pstates"}


class Param(NamedTuple):
    name: str
    type: str
    role: str
    refers: list[str]
    optional: bool
    picked: str  # Of the role "fields": the field that is the result.

    @property
    def target(self) -> str:
        """The type that it points to."""
        return self.type.removesuffix("*")

    @property
    def arguments(self) -> list[str]:
        """The C names of the arguments that it takes."""
        return self.refers if self.role == "fields" else [self.name] if self.role in _ARGUMENTS else []

    @property
    def has_default(self) -> bool:
        return self.optional and self.role in ("in", "inout")

    @property
    def is_result(self) -> bool:
        return self.role in _RESULTS and self.picked != "-"


def params_of(function: dict[str, Any]) -> list[Param]:
    params = []
    for type, name in map(split_param, function["params"]):
        role, _, rest = function.get("roles", {}).get(name, "in").partition(":")
        refers, _, picked = rest.partition(">")
        params.append(Param(name, type, role.rstrip("?"), refers.split(",") if refers else [], "?" in role, picked))
    return params


def argument_list(api: str, params: list[Param]) -> list[str]:
    """["hGraph", "numNodes=0"]."""
    return [_names.parameter_name(api, name) + "=0" * param.has_default for param in params for name in param.arguments]
