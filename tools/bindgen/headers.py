"""Reads one release's headers with libclang. The result holds declarations only, never a comment."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from clang import cindex
from clang.cindex import Cursor, CursorKind, Type, TypeKind
from cupola.bindings._tables import PRIMITIVES, Table

STAND_INS = Path(__file__).with_name("stand_ins")


@dataclass(frozen=True)
class Api:
    name: str
    headers: tuple[str, ...]
    status: str
    functions: str  # A pattern for the names of its functions.
    constants: str  # A pattern for the names of its macros.
    since: str = "11.8"  # The first release that has a wheel of it.


APIS = (
    Api(
        "driver",
        ("cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h", "vdpau/vdpau.h", "cudaVDPAU.h"),
        "CUresult",
        "cu[A-Z]",
        "CU|MAX_PLANES",
    ),
    Api(
        "runtime",
        ("cuda_runtime_api.h", "cuda_profiler_api.h", "library_types.h")
        + ("cuda_gl_interop.h", "cuda_egl_interop.h", "cuda_vdpau_interop.h"),
        "cudaError_t",
        "cuda[A-Z]",
        "cuda[A-Z]|CUDART_VERSION|CUDA_(IPC|EGL)_|CU_UUID",
    ),
    Api("nvrtc", ("nvrtc.h",), "nvrtcResult", "nvrtc", "NVRTC_"),
    Api("nvjitlink", ("nvJitLink.h",), "nvJitLinkResult", "nvJitLink", "NVJITLINK_", "12.0"),
    Api("nvvm", ("nvvm.h",), "nvvmResult", "nvvm", "NVVM_"),
    Api("nvml", ("nvml.h",), "nvmlReturn_t", "nvml", "NVML_|nvml"),
    Api("nvfatbin", ("nvFatbin.h",), "nvFatbinResult", "nvFatbin", "NVFATBIN_", "12.4"),
    Api("cufile", ("cufile.h",), "CUfileError_t", "cuFile", "CU_?FILE(OP)?_", "12.6"),
)


@cache
def _compiler_headers() -> str:
    """libclang's wheel has no stddef.h, so the system compiler lends its own."""
    return subprocess.run(["cc", "-print-file-name=include"], capture_output=True, text=True, check=True).stdout.strip()


def parse(folder: Path, source: str, *options: str, strict: bool = True) -> cindex.TranslationUnit:
    unit = cindex.Index.create().parse(
        "api.c",
        [f"-I{folder}", f"-I{STAND_INS}", "-isystem", _compiler_headers(), "-ferror-limit=0", *options],
        [("api.c", source)],
        cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD if strict else 0,
    )
    if strict and (errors := [str(d) for d in unit.diagnostics if d.severity >= cindex.Diagnostic.Error]):
        raise RuntimeError("\n".join(errors))
    return unit


def _is_unnamed(cursor: Cursor) -> bool:
    return not cursor.spelling.isidentifier()


class Reader:
    """The table of one API in one release."""

    def __init__(self, api: Api, folder: Path) -> None:
        self.api, self.folder = api, folder
        self.source = "".join(f'#include "{header}"\n' for header in api.headers)
        self.table: Table = {s: {} for s in "functions enums structs handles callbacks aliases constants".split()}
        self._names: dict[int, str] = {}  # From a declaration to the name that the table knows it by.
        self._unit = parse(folder, self.source)
        ours = [c for c in self._unit.cursor.get_children() if self._is_ours(c)]
        self._macros = {c.spelling: c for c in ours if c.kind == CursorKind.MACRO_DEFINITION}
        self._typedefs = {c.spelling: c for c in ours if c.kind == CursorKind.TYPEDEF_DECL}
        tags = [c for c in ours if c.kind in (CursorKind.STRUCT_DECL, CursorKind.UNION_DECL, CursorKind.ENUM_DECL)]
        tags = [c for c in tags if c.is_definition()]
        self._name_types(tags)
        for tag in tags:
            self._add_tag(tag)
        self._add_typedefs()
        self.declarations = {
            c.spelling: c for c in ours if c.kind == CursorKind.FUNCTION_DECL and re.match(api.functions, c.spelling)
        }
        self._add_functions()
        self._add_constants()

    def _is_ours(self, cursor: Cursor) -> bool:
        file = cursor.location.file
        if file is None or not file.name.startswith((str(self.folder), str(STAND_INS))):
            return False
        if file.name.endswith("vector_types.h"):
            return cursor.spelling == "dim3"
        return self.api.name == "driver" or not file.name.endswith("/cuda.h")

    def _name_types(self, tags: list[Cursor]) -> None:
        """Each struct and enum goes by its shortest typedef; its other names become aliases."""
        typedefs: dict[int, list[str]] = {}
        for name, typedef in self._typedefs.items():
            typedefs.setdefault(typedef.underlying_typedef_type.get_canonical().get_declaration().hash, []).append(name)
        for tag in tags:
            names = typedefs.get(tag.hash, [])
            own = [] if _is_unnamed(tag) else [tag.spelling]
            if not names + own:
                continue
            # A typedef that merely borrows the type (CUstreamAttrID for CUlaunchAttributeID) does not name it.
            stem = re.sub(r"(_v\d+)?(_st|_enum|_union|_t)?$", "", own[0]) if own else ""
            kin = [name for name in names if name.startswith(stem)]
            name = self._names[tag.hash] = min(kin or names or own, key=len)
            self.table["aliases"].update({other: name for other in names + own if other != name})

    def _add_tag(self, tag: Cursor) -> None:
        name = self._names.get(tag.hash)
        if tag.kind == CursorKind.ENUM_DECL:
            members = {m.spelling: m.enum_value for m in tag.get_children() if m.kind == CursorKind.ENUM_CONSTANT_DECL}
            (self.table["enums"].setdefault(name, {}) if name else self.table["constants"]).update(members)
        elif name:
            self._add_struct(tag, name)

    def _add_struct(self, tag: Cursor, name: str) -> None:
        struct: dict[str, Any] = {"size": tag.type.get_size(), "align": tag.type.get_align()}
        if tag.kind == CursorKind.UNION_DECL:
            struct["union"] = True
        self.table["structs"][name] = struct | {"fields": dict(self._fields(tag.type, name, 0))}

    def _fields(self, record: Type, owner: str, start: int) -> Iterator[tuple[str, list[Any]]]:
        for field in record.get_fields():
            offset = start + field.get_field_offsetof() // 8
            if field.is_bitfield():
                raise ValueError(f"{owner}.{field.spelling} is a bit field, which the bindings cannot describe")
            if _is_unnamed(field):
                yield from self._fields(field.type, owner, offset)
            else:
                yield field.spelling, [self.spell(field.type, f"{owner}_{field.spelling}"), offset]

    def spell(self, type: Type, name_if_unnamed: str = "") -> str:
        """The type as the tables write it: "const CUgraphNode*", "char[64]"."""
        const = "const " if type.is_const_qualified() else ""
        if type.kind == TypeKind.CONSTANTARRAY:
            item, bracket, rest = self.spell(type.element_type, name_if_unnamed).partition("[")
            return f"{item}[{type.element_count}]{bracket}{rest}"
        if type.kind == TypeKind.INCOMPLETEARRAY:
            return self.spell(type.element_type) + "*"
        if type.kind == TypeKind.POINTER:
            target = type.get_pointee()
            return "void*" if target.get_canonical().kind == TypeKind.FUNCTIONPROTO else self.spell(target) + "*"
        if type.kind == TypeKind.ELABORATED:
            return const + self.spell(type.get_named_type(), name_if_unnamed)
        declaration = type.get_declaration()
        if type.kind == TypeKind.TYPEDEF:
            name = declaration.spelling
            if name not in self._typedefs and name not in PRIMITIVES:
                return const + self.spell(declaration.underlying_typedef_type)
            return const + self._plain_name(name)
        if type.kind not in (TypeKind.RECORD, TypeKind.ENUM):
            return type.spelling.replace("volatile ", "").replace("_Bool", "bool")
        if declaration.hash not in self._names:
            if type.kind == TypeKind.ENUM and not self._is_ours(declaration):
                return const + "int"
            if not _is_unnamed(declaration) and self._plain_name(declaration.spelling) in self.table["structs"]:
                return const + self._plain_name(declaration.spelling)
            if not declaration.is_definition():
                return const + "void"
            self._names[declaration.hash] = name_if_unnamed if _is_unnamed(declaration) else declaration.spelling
            self._add_tag(declaration)
        return const + self._names[declaration.hash]

    def _plain_name(self, name: str) -> str:
        """CUdeviceptr for CUdeviceptr_v2, and a struct's or an enum's one name for each of its others."""
        plain = re.sub(r"_v\d+$", "", name)
        if plain in self._typedefs and self._typedefs[plain].underlying_typedef_type.spelling == name:
            name = plain
        return self.table["aliases"].get(name, name)

    def _add_typedefs(self) -> None:
        for name, typedef in self._typedefs.items():
            type = typedef.underlying_typedef_type.get_canonical()
            target = type.get_pointee() if type.kind == TypeKind.POINTER else type
            if type.kind in (TypeKind.RECORD, TypeKind.ENUM) and type.get_declaration().hash in self._names:
                continue
            if self._plain_name(name) != name:
                self.table["aliases"][name] = self._plain_name(name)
            elif target.kind == TypeKind.FUNCTIONPROTO:
                params = [self.spell(p.type) for p in typedef.get_children() if p.kind == CursorKind.PARM_DECL]
                self.table["callbacks"][name] = [self.spell(target.get_result()), *params]
            elif type.kind in (TypeKind.POINTER, TypeKind.RECORD):
                self.table["handles"][name] = (target.get_declaration().spelling or "void") + "*"
            else:
                self.table["handles"][name] = self.spell(type)

    def params(self, cursor: Cursor) -> list[str]:
        found = [c for c in cursor.get_children() if c.kind == CursorKind.PARM_DECL]
        return [f"{self.spell(p.type)} {p.spelling or f'arg{index}'}" for index, p in enumerate(found)]

    def _expansion(self, macro: str) -> list[str]:
        return [token.spelling for token in self._macros[macro].get_tokens()][1:]

    def _add_functions(self) -> None:
        symbols = {name: name for name in self.declarations}
        for macro in filter(re.compile(self.api.functions).match, self._macros):
            targets = [word for word in self._expansion(macro) if word in self.declarations]
            if targets:
                symbols[macro] = targets[0]
                if targets[0] != macro and re.fullmatch(rf"{macro}_v\d+", targets[0]):
                    symbols.pop(targets[0], None)
        for name, symbol in symbols.items():
            cursor = self.declarations[symbol]
            function: dict[str, Any] = {"params": self.params(cursor)}
            if symbol != name:
                function["symbol"] = symbol
            if self.spell(cursor.result_type) != self.api.status:
                function["returns"] = self.spell(cursor.result_type)
            if cursor.availability == cindex.AvailabilityKind.DEPRECATED:
                function["deprecated"] = True
            self.table["functions"][name] = function

    def _add_constants(self) -> None:
        """Macros that name a type become aliases. The compiler folds the rest, and those that are integers stay."""
        names = [name for name in self._macros if re.match(self.api.constants, name)]
        candidates = []
        for name in names:
            words = self._expansion(name)
            target = self.table["aliases"].get(words[0], words[0]) if len(words) == 1 else None
            if target in self.table["enums"] or target in self.table["structs"]:
                self.table["aliases"][name] = target
            elif words and name not in self.table["functions"] and not any(re.match(r'"|\d*\.', w) for w in words):
                candidates.append(name)
        probes = [f"enum : long long {{ v_{n} = (long long)({n}), s_{n} = ({n}) < 0 }};\n" for n in candidates]
        unit = parse(self.folder, self.source + "".join(probes), strict=False)
        failed = {d.location.line for d in unit.diagnostics if d.severity >= cindex.Diagnostic.Error}
        for cursor in unit.cursor.get_children():
            if cursor.kind == CursorKind.ENUM_DECL and cursor.location.file.name == "api.c":
                members = list(cursor.get_children())
                if cursor.location.line not in failed and len(members) == 2:
                    value, negative = (member.enum_value for member in members)
                    self.table["constants"][members[0].spelling[2:]] = value if negative else value % 2**64
