"""Regenerates the tables and stubs of cupola.bindings, and the list of the C++ driver table."""

import argparse
import json
from pathlib import Path
from typing import Any

from cupola.bindings._tables import Table

from . import ROOT, roles, signatures, stubs
from .headers import APIS, Api, Reader
from .wheels import BUILD_RELEASE, RELEASES, headers

GENERATED = ROOT / "python/cupola/bindings/generated"


def merge_patch(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """What turns `old` into `new` (RFC 7386)."""
    patch: dict[str, Any] = {}
    for key, value in new.items():
        if key not in old:
            patch[key] = value
        elif value != old[key]:
            patch[key] = merge_patch(old[key], value) if isinstance(value, dict) else value
    return patch | {key: None for key in old if key not in new}


def to_json(value: Any, depth: int) -> str:
    """One line for each function or type, so that a new release makes a readable change."""
    if depth == 0 or not value:
        return json.dumps(value, separators=(",", ":"))
    return "{\n" + ",\n".join(f'"{key}":{to_json(item, depth - 1)}' for key, item in value.items()) + "\n}"


def read_release(api: Api, release: str, cache: Path, rules: list[roles.Rule]) -> dict[str, Table]:
    """The release's table. For the oldest driver, also the tables of the releases before it."""
    reader = Reader(api, headers(api.name, release, cache))
    table, tables = reader.table, {}
    if api.name == "driver":
        known = signatures.read_signatures(reader)
        versions = signatures.symbol_versions(reader, known)
        for name, function in table["functions"].items():
            function["version"] = versions[function.get("symbol", name)]
        if release == BUILD_RELEASE:
            (ROOT / "src/driver/generated/entries.inc").write_text(signatures.entries_file(known, versions, release))
    roles.annotate(api.name, table, rules)
    if api.name == "driver" and release == RELEASES[0]:
        retired = signatures.read_signatures(reader, retired=True)
        for early, functions in signatures.early_releases(table, retired).items():
            for name, function in functions.items():
                function["roles"] = roles.function_roles(api.name, table, name, function["params"], rules)
                if not function["roles"]:
                    del function["roles"]
            tables[early] = {"functions": functions}
    return tables | {release: table}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bindgen", description=__doc__)
    default = Path.home() / ".cache/cupola-headers"
    parser.add_argument("--headers", type=Path, default=default, help="where the downloaded headers are kept")
    parser.add_argument("--api", choices=[api.name for api in APIS], help="only this API")
    options = parser.parse_args()
    cache, rules = options.headers.resolve(), roles.read_rules()
    for api in [api for api in APIS if options.api in (None, api.name)]:
        tables: dict[str, Table] = {}
        for release in RELEASES[RELEASES.index(api.since) :]:
            tables |= read_release(api, release, cache, rules)
        previous = [{}, *tables.values()]
        patches = {
            release: merge_patch(old, new) for old, (release, new) in zip(previous, tables.items(), strict=False)
        }
        (GENERATED / f"{api.name}.json").write_text(to_json(patches, 3) + "\n")
        (GENERATED / f"{api.name}.pyi").write_text(stubs.stub_file(api.name))
    if unused := [f"{rule.function} {rule.param}" for rule in rules if not rule.used and not options.api]:
        raise SystemExit("These lines of roles.txt match nothing:\n" + "\n".join(unused))


if __name__ == "__main__":
    main()
