"""`python -m cupola api-diff`: what changed in the C APIs between two CUDA releases. It needs no GPU and no library."""

from __future__ import annotations

import argparse
import json
from typing import Any

from cupola.bindings._tables import APIS, Table, c_declaration, history, known_version, release_at, version_text

_CHANGES = ("added", "changed", "deprecated", "removed")

#: Everything that an API declares, as (kind, name) and a text that changes when the declaration does.
Items = dict[tuple[str, str], str]


def _items(table: Table, *, with_types: bool) -> Items:
    items = {
        ("function", name): c_declaration(function.get("symbol", name), function)
        for name, function in table["functions"].items()
    }
    if not with_types:
        return items
    for name, members in table["enums"].items():
        items["enum", name] = ""
        items.update({("enum member", f"{name}.{member}"): str(value) for member, value in members.items()})
    for name, struct in table["structs"].items():
        items["struct", name] = f"{struct['size']} bytes"
        items.update({("field", f"{name}.{field}"): f"{it[0]} at {it[1]}" for field, it in struct["fields"].items()})
    items.update({("handle", name): "" for name in table["handles"]})
    items.update({("callback", name): f"{it[0]}({', '.join(it[1:])})" for name, it in table["callbacks"].items()})
    items.update({("constant", name): str(value) for name, value in table["constants"].items()})
    return items


def _table(api: str, version: int) -> Table:
    return history(api)[release_at(api, version)] if version >= min(history(api)) else {"functions": {}}


def compare(api: str, old_version: int, new_version: int) -> dict[str, list[dict[str, str]]]:
    """For each of added, changed, deprecated and removed: `kind`, `name`, and the `old` and `new` declarations."""
    old_table, new_table = _table(api, old_version), _table(api, new_version)
    with_types = "enums" in old_table and "enums" in new_table
    old, new = _items(old_table, with_types=with_types), _items(new_table, with_types=with_types)

    def is_news(key: tuple[str, str], other: Items, other_table: Table) -> bool:
        """Not so for the members of a type that is itself new, nor for a type that was only renamed."""
        kind, owner = key[0], key[1].partition(".")[0]
        if kind in ("field", "enum member"):
            return ("struct" if kind == "field" else "enum", owner) in other
        return kind == "function" or owner not in other_table["aliases"]

    def record(key: tuple[str, str], **sides: Items) -> dict[str, str]:
        return {"kind": key[0], "name": key[1]} | {side: items[key] for side, items in sides.items() if items[key]}

    def is_deprecated(table: Table, name: str) -> bool:
        return table["functions"].get(name, {}).get("deprecated", False)

    deprecated = [
        name for name in new_table["functions"] if is_deprecated(new_table, name) > is_deprecated(old_table, name)
    ]
    return {
        "added": [record(key, new=new) for key in new if key not in old and is_news(key, old, old_table)],
        "changed": [
            record(key, old=old, new=new) for key in new if key in old and _differs(key[0], old[key], new[key])
        ],
        "deprecated": [record(("function", name)) for name in deprecated],
        "removed": [record(key, old=old) for key in old if key not in new and is_news(key, new, new_table)],
    }


def _differs(kind: str, old: str, new: str) -> bool:
    if kind != "function":
        return old != new
    # The name of a parameter is no part of the C API.
    old_types, new_types = ([param.rpartition(" ")[0] for param in text.split(", ")] for text in (old, new))
    return old_types != new_types or old.partition("(")[0] != new.partition("(")[0]


def _as_text(report: dict[str, Any]) -> str:
    lines = [f"CUDA {report['from']} to {report['to']}"]
    for api, changes in report["apis"].items():
        for change in filter(changes.get, _CHANGES):
            lines += ["", f"{api}: {change} ({len(changes[change])})"]
            for item in changes[change]:
                sides = [item[side] for side in ("old", "new") if side in item]
                if len(sides) == 1 and sides[0].startswith(f"{item['name']}("):
                    lines.append(f"  function {sides[0]}")
                else:
                    lines.append(f"  {item['kind']} {item['name']}" + (f": {' -> '.join(sides)}" if sides else ""))
    return "\n".join(lines if len(lines) > 1 else [*lines, "", "Nothing changed."])


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m cupola api-diff", description="What changed between CUDA releases."
    )
    parser.add_argument("old", help="a release, such as 12.3")
    parser.add_argument("new", help="another release, such as 12.4")
    parser.add_argument("--api", choices=APIS, action="append", help="only this API; may be repeated")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    options = parser.parse_args(argv)
    try:
        old, new = known_version(options.old), known_version(options.new)
        release_at("driver", min(old, new))
    except ValueError as error:
        parser.error(str(error))
    # Of the releases before 11.8, only the driver's functions are known.
    apis = options.api or (APIS if min(old, new) >= min(history("runtime")) else ["driver"])
    if min(old, new) < min(history("runtime")) and set(apis) != {"driver"}:
        parser.error("before CUDA 11.8, only the driver API is known")
    report = {"format": 1, "from": version_text(old), "to": version_text(new)}
    report["apis"] = {api: compare(api, old, new) for api in apis}
    print(json.dumps(report, indent=2) if options.json else _as_text(report))
    return 0
