"""Adds to a table what the headers cannot say: the roles of parameters, and which fields count the items of others."""

import re
from dataclasses import dataclass
from pathlib import Path

from cupola.bindings._tables import PRIMITIVES, Table, split_param

#: The count of a field that points to several items is the first of these that its struct has.
_COUNTS = {
    "attrs|attrsIdxs": "numAttrs",
    "paramArray|dsts|srcs|sizes": "count",
    "phGraph_out": "size",
    "execAffinityParams": "numExecAffinityParams",
    "extSemArray|paramsArray": "numExtSems",
    "accessDescs": "accessDescCount",
    "opList": "numOps",
    "perDeviceData": "deviceCount",
    "gpuPairs": "gpuPairsCount",
    "procArray": "numProcArrayEntries",
    "procUtilArray": "processSamplesCount",
    "entries": "entryCount",
    "placementIds|vgpuTypeIds|vgpuInstances": "count vgpuCount",
    "vgpuUtilArray": "vgpuInstanceCount",
    "vgpuProcUtilArray": "vgpuProcessCount",
    "data": "dataSize",
    "counters": "numCounters",
}

# Roles whose text after the colon names other parameters.
_REFERRING = "array out_array out_bytes borrowed source target get gets set options text row".split()


@dataclass
class Rule:
    apis: list[str]
    function: str
    param: str
    role: str
    used: bool = False


def read_rules() -> list[Rule]:
    rules, apis = [], []
    for line in Path(__file__).with_name("roles.txt").read_text().splitlines():
        if line.startswith("["):
            apis = line.strip("[]").split()
        elif line and not line.startswith("#"):
            function, *assignments = line.split()
            rules += [Rule(apis, function, *assignment.split("=")) for assignment in assignments]
    return rules


def _default_role(api: str, table: Table, type: str, previous_role: str) -> str | None:
    """None where the type alone leaves the role open."""
    target = type.removeprefix("const ").removesuffix("*")
    if previous_role == "text" and target == "unsigned int":
        return "room"
    if not type.endswith("*") or target in ("void", "VdpGetProcAddress") or type == "const char*":
        return "in"
    if type == "char*":
        return "text" if api == "nvml" else None
    if type.startswith("const ") and not target.endswith("*"):
        return "in" if target in table["structs"] else None
    counted = any(len(field) > 2 for field in table["structs"].get(target, {"fields": {}})["fields"].values())
    return "fields" if counted and api == "nvml" else "out"


def _suits(role: str, type: str) -> bool:
    """A rule is written for a family of functions, and some of them use the same name for something else."""
    kind = role.partition(":")[0].rstrip("?")
    if kind in ("get", "set"):
        return type.endswith("void*")
    if kind == "in":
        return type != "char*"
    return type.endswith("*") or kind == "room"


def _resolved(role: str, names: list[str]) -> str | None:
    """The role with each "a|b" replaced by the parameter that exists, or None if none does."""
    kind, _, sizes = role.partition(":")
    if kind.rstrip("?") not in _REFERRING or not sizes:
        return role
    chosen = [[c for c in size.split("|") if c.isdigit() or c.split("-")[0] in names] for size in sizes.split(",")]
    return f"{kind}:{','.join(choices[0] for choices in chosen)}" if all(chosen) else None


def function_roles(api: str, table: Table, name: str, params: list[str], rules: list[Rule]) -> dict[str, str]:
    """The roles of those parameters that are not plain arguments."""
    stem = re.sub(r"^(cuda|cuFile|cu|nvrtc|nvJitLink|nvvm|nvml|nvFatbin)|_v\d+$", "", name)
    applicable = [rule for rule in rules if api in rule.apis and re.fullmatch(rule.function, stem)]
    names = [split_param(param)[1] for param in params]
    roles: dict[str, str] = {}
    role: str | None = None
    for type, param in map(split_param, params):
        role = _default_role(api, table, type, role or "")
        for rule in applicable:
            if re.fullmatch(rule.param, param) and _suits(rule.role, type) and (found := _resolved(rule.role, names)):
                role, rule.used = found, True
        if role is None:
            raise ValueError(f"roles.txt must say what `{type} {param}` of {name} is for")
        if role != "in":
            roles[param] = role
    return roles


def annotate(api: str, table: Table, rules: list[Rule]) -> None:
    for struct in table["structs"].values():
        for name, field in struct["fields"].items():
            counts = [c for pattern, listed in _COUNTS.items() if re.fullmatch(pattern, name) for c in listed.split()]
            counts = [count for count in counts if struct["fields"].get(count, [""])[0] in PRIMITIVES]
            if counts and field[0].endswith("*") and field[0] != "void*":
                field.append(counts[0])
    for name, function in table["functions"].items():
        if roles := function_roles(api, table, name, function["params"], rules):
            function["roles"] = roles
