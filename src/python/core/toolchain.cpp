// ObjectCode, and the native halves of Program and Linker.
#include "core/toolchain/image.hpp"
#include "core/toolchain/options.hpp"
#include "cupola/program_cache.hpp"
#include "driver/compiler_call.hpp"
#include "driver/interruptible.hpp"
#include "python/core/module.hpp"
#include "python/support/raise_error.hpp"

namespace cupola::python {
namespace {

CodeType to_code_type(nb::handle name, const char* what) {
  return static_cast<CodeType>(choose(name, what, {"cubin", "ptx", "ltoir", "fatbin", "object", "library"}));
}

SourceType to_source_type(nb::handle name) {
  return static_cast<SourceType>(choose(name, "code_type", {"c++", "ptx", "nvvm"}));
}

const char* backend_name(CompilerBackend backend) {
  constexpr const char* names[] = {"NVRTC", "NVVM", "nvJitLink", "driver"};
  return names[static_cast<int>(backend)];
}

bool is_list(nb::handle value) {
  return PySequence_Check(value.ptr()) && !PyUnicode_Check(value.ptr()) && !PyObject_CheckBuffer(value.ptr());
}

/// Stores a Python value in whichever kind of field an option has.
struct Assign {
  const char* name;
  nb::handle value;

  void operator()(bool* field) const { *field = truth(value); }
  void operator()(std::optional<bool>* field) const { *field = truth(value); }
  void operator()(std::optional<int>* field) const { *field = to_int(value, name); }
  /// To the compilers, a `time` of "-" is the standard output.
  void operator()(std::string* field) const {
    *field = value.is(Py_True) && std::string_view(name) == "time" ? "-" : text(value);
  }
  void operator()(std::vector<int>* field) const {
    for (const nb::handle item : items()) field->push_back(to_int(item, name));
  }
  void operator()(std::vector<std::string>* field) const {
    for (const nb::handle item : items()) {
      if (std::string_view(name) == "define_macro" && is_list(item)) {
        if (nb::len(item) != 2) raise_error("SourceTypeError", "a macro is a string, or a pair of name and value");
        field->push_back(concat(text(item[0]), "=", text(nb::str(nb::object(item[1])))));
      } else {
        field->push_back(text(item));
      }
    }
  }

  nb::object items() const {
    const bool one_macro = std::string_view(name) == "define_macro" && PyTuple_Check(value.ptr()) &&
                           nb::len(value) == 2 && !is_list(value[0]) && !is_list(value[1]);
    return is_list(value) && !one_macro ? nb::borrow(value) : nb::make_tuple(value);
  }
  std::string text(nb::handle item) const {
    std::string bytes = PyLong_CheckExact(item.ptr()) ? nb::str(item).c_str() : to_bytes(item, name);
    if (bytes.find('\0') != std::string::npos) throw std::invalid_argument(concat(name, " contains a NUL"));
    return bytes;
  }
};

void read_options(const std::vector<Option>& rows, nb::handle options) {
  for (const Option& row : rows) {
    const nb::object value = nb::getattr(options, row.name, nb::none());
    const bool is_text =
        std::holds_alternative<std::string*>(row.field) || std::holds_alternative<std::vector<std::string>*>(row.field);
    if (!value.is_none() && !(is_text && value.is(Py_False))) std::visit(Assign{row.name, value}, row.field);
  }
}

ProgramOptions to_program_options(nb::handle given) {
  ProgramOptions options;
  read_options(rows_of(options), given);
  if (const nb::object sources = given.attr("extra_sources"); !sources.is_none()) {
    for (const nb::handle source : sources) {
      options.extra_sources.emplace_back(to_bytes(source[0], "a module's name"), to_bytes(source[1], "a module"));
    }
  }
  return options;
}

std::vector<std::string> to_name_expressions(nb::handle given) {
  std::vector<std::string> names;
  const Assign assign{"name_expressions", given};
  for (const nb::handle name : assign.items()) {
    if (!PyUnicode_Check(name.ptr()) && !PyBytes_Check(name.ptr())) {
      nb::raise_type_error("name_expressions must hold str or bytes, got %s", Py_TYPE(name.ptr())->tp_name);
    }
    names.push_back(assign.text(name));
  }
  return names;
}

LinkerOptions to_linker_options(nb::handle given) {
  LinkerOptions options;
  read_options(rows_of(options), given);
  return options;
}

nb::list flag_list(const std::vector<std::string>& flags) {
  nb::list list;
  for (const std::string& flag : flags) list.append(bytes_object(flag.data(), flag.size()));
  return list;
}

nb::object load(CodeType type, nb::handle module, nb::handle name, nb::handle mapping) {
  SymbolMapping symbols;
  if (!mapping.is_none()) {
    for (const nb::handle key : mapping)
      symbols.emplace_back(to_bytes(key, "a name"), to_bytes(mapping[key], "a symbol"));
  }
  std::string label = name.is_none() ? "" : to_bytes(name, "name");
  std::string given = to_bytes(module, "module");
  const bool is_text = type == CodeType::ptx && given.find('\n') != std::string::npos;
  if (PyObject_CheckBuffer(module.ptr()) || is_text) {
    return nb::cast(ObjectCode(type, std::move(given), std::move(label), std::move(symbols)));
  }
  nb::object code = nb::cast(ObjectCode::from_file(type, given, std::move(label), std::move(symbols)));
  code.attr("_path") = nb::module_::import_("os").attr("fspath")(module);
  return code;
}

nb::bytes code_bytes(const ObjectCode& self) { return bytes_object(self.code().data(), self.code().size()); }

void bind_object_code(nb::module_& m) {
  nb::class_<ObjectCode> type(m, "ObjectCode", "Compiled device code. It is loaded when a kernel is first asked for.",
                              nb::is_weak_referenceable(), nb::dynamic_attr());
  refuse_construction(type, "use Program.compile, Linker.link, or from_cubin and its siblings");
  def_forwarded(type, "__reduce__", {"_toolchain", "reduce_object_code"}, "(self) -> tuple",
                "The code travels by value.");
  for (const CodeType format :
       {CodeType::cubin, CodeType::ptx, CodeType::ltoir, CodeType::fatbin, CodeType::object, CodeType::library}) {
    type.def_static(
        concat("from_", to_string(format)).c_str(),
        [format](nb::handle module, nb::handle name, nb::handle mapping) {
          return nb::typed<nb::object, ObjectCode>(load(format, module, name, mapping));
        },
        "module"_a, nb::kw_only(), "name"_a.none() = "", "symbol_mapping"_a = nb::none(),
        "Code from bytes, or from the file at a path. `symbol_mapping` gives the symbols of names for `get_kernel`.");
  }
  type.def(
          "get_kernel", [](const ObjectCode& self, nb::handle name) { return self.get_kernel(to_bytes(name, "name")); },
          "name"_a, "The kernel with this symbol or name expression. It keeps the code loaded.")
      .def(
          "get_global", [](const ObjectCode& self, nb::handle name) { return self.get_global(to_bytes(name, "name")); },
          "name"_a, "A `__device__`, `__constant__` or `__managed__` variable, in the current context.")
      .def(
          "get_module",
          [](const ObjectCode& self) -> Anything { return handle_object(HandleKind::module, self.module()); },
          "The CUmodule that holds the code in the current context.")
      .def_prop_ro(
          "handle",
          [](const ObjectCode& self) -> Anything { return handle_object(HandleKind::library, self.handle()); },
          "The CUlibrary.")
      .def_prop_ro(
          "code",
          [](nb::pointer_and_handle<ObjectCode> self) -> Anything {
            return nb::hasattr(self.h, "_path") ? nb::object(self.h.attr("_path")) : code_bytes(*self.p);
          },
          "The bytes, or the path that they were read from.")
      .def("__bytes__", code_bytes)
      .def("_is_intact", is_intact)
      .def_prop_ro(
          "code_type", [](const ObjectCode& self) { return text_object(to_string(self.type())); },
          "'cubin', 'ptx', 'ltoir', 'fatbin', 'object' or 'library'.")
      .def_prop_ro(
          "name", [](const ObjectCode& self) { return text_object(self.name()); }, "The label that it was given.")
      .def_prop_ro(
          "symbol_mapping", [](const ObjectCode& self)->Typed<"dict[str, bytes]"> {
            nb::dict mapping;
            for (const auto& [name, symbol] : self.symbol_mapping()) {
              mapping[text_object(name)] = bytes_object(symbol.data(), symbol.size());
            }
            return mapping;
          },
          "The symbol of each name expression.")
      .def(
          "__eq__", [](const ObjectCode& a, const ObjectCode& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const ObjectCode& self) { return reinterpret_cast<Py_hash_t>(self.share().get()) >> 3; })
      .def("__repr__", [](const ObjectCode& self) {
        return text_object(concat("<ObjectCode name='", self.name(), "' code_type='", to_string(self.type()),
                                  "' size=", self.code().size(), ">"));
      });
}

void bind_program(nb::module_& m) {
  nb::class_<Program>(m, "_Program")
      .def("__init__",
           [](Program* self, nb::handle code, nb::handle type, nb::handle options, nb::handle extra_flags) {
             const SourceType language = to_source_type(type);
             if (!PyUnicode_Check(code.ptr()) && !PyObject_CheckBuffer(code.ptr())) {
               nb::raise_type_error("code must be str or bytes, got %s", Py_TYPE(code.ptr())->tp_name);
             }
             ProgramOptions native = to_program_options(options);
             Assign{"options", extra_flags}(&native.extra_flags);
             new (self) Program(to_bytes(code, "code"), language, std::move(native));
           })
      .def("compile",
           [](const Program& self, nb::handle target, nb::handle name_expressions) {
             const std::vector<std::string> names = to_name_expressions(name_expressions);
             const CodeType type = to_code_type(target, "target_type");
             return driver::interruptibly([self, type, names] { return self.compile(type, names); });
           })
      .def("close", &Program::close)
      .def_prop_ro("is_closed", &Program::is_closed)
      .def_prop_ro("log", [](const Program& self) { return text_object(self.log()); })
      .def_prop_ro("backend", [](const Program& self) { return backend_name(self.backend()); })
      .def_prop_ro("handle", [](const Program& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); })
      .def_prop_ro("pch_status", [](const Program& self) {
        constexpr const char* names[] = {"created", "not_attempted", "failed"};
        const auto status = self.pch_status();
        return status ? names[static_cast<int>(*status)] : "";
      });
  m.def(
      "_program_flags",
      [](nb::handle options, nb::handle backend, nb::handle target) {
        return flag_list(to_program_options(options).flags(
            static_cast<CompilerBackend>(choose(backend, "backend", {"nvrtc", "nvvm", "nvjitlink"})),
            target.is_none() ? std::nullopt : std::optional(to_code_type(target, "target_type"))));
      },
      "options"_a, "backend"_a, "target_type"_a.none());
}

void bind_caches(nb::module_& m) {
  const auto key_of = [](nb::handle key) {
    if (!PyUnicode_Check(key.ptr()) && !PyBytes_Check(key.ptr())) {
      nb::raise_type_error("a cache key must be bytes or str, got %s", Py_TYPE(key.ptr())->tp_name);
    }
    return to_bytes(key, "key");
  };
  nb::class_<ProgramCache>(m, "_ProgramCache")
      .def_static(
          "make",
          [](nb::handle folder, nb::handle limit) {
            const std::size_t max_bytes = limit.is_none() ? SIZE_MAX : to_unsigned(limit, "max_size_bytes");
            if (max_bytes == 0) throw nb::value_error("max_size_bytes must be positive or None");
            return (folder.is_none() ? make_memory_cache(max_bytes)
                                     : make_file_cache(to_bytes(folder, "path"), max_bytes))
                .release();
          },
          "folder"_a.none(), "limit"_a.none(), nb::rv_policy::take_ownership)
      .def("get",
           [key_of](ProgramCache& self, nb::handle key) {
             const auto code = self.get(key_of(key));
             return code ? bytes_object(code->data(), code->size()) : nb::object(nb::none());
           })
      .def("put",
           [key_of](ProgramCache& self, nb::handle key, nb::handle value) {
             if (nb::isinstance<ObjectCode>(value))
               return self.put(key_of(key), nb::cast<const ObjectCode&>(value).code());
             if (!PyObject_CheckBuffer(value.ptr())) {
               nb::raise_type_error("a cache holds bytes or ObjectCode, got %s", Py_TYPE(value.ptr())->tp_name);
             }
             self.put(key_of(key), to_bytes(value, "value"));
           })
      .def("erase", [key_of](ProgramCache& self, nb::handle key) { return self.erase(key_of(key)); })
      .def("size", &ProgramCache::size)
      .def("clear", &ProgramCache::clear);
  m.def(
      "_program_cache_key",
      [](nb::handle code, nb::handle type, nb::handle options, nb::handle target, nb::handle name_expressions,
         nb::handle digest) {
        const SourceType language = to_source_type(type);
        auto names = language == SourceType::cxx ? to_name_expressions(name_expressions) : std::vector<std::string>();
        return program_cache_key(to_bytes(code, "code"), language, to_program_options(options),
                                 to_code_type(target, "target_type"), std::move(names),
                                 digest.is_none() ? std::nullopt : std::optional(to_bytes(digest, "extra_digest")));
      },
      "code"_a, "type"_a, "options"_a, "target"_a, "names"_a, "digest"_a.none());
}

void bind_linker(nb::module_& m) {
  nb::class_<Linker>(m, "_Linker")
      .def("__init__",
           [](Linker* self, nb::handle codes, nb::handle options) {
             std::vector<ObjectCode> inputs;
             for (const nb::handle code : codes) {
               if (!nb::isinstance<ObjectCode>(code))
                 nb::raise_type_error("expected ObjectCode, got %s", Py_TYPE(code.ptr())->tp_name);
               inputs.push_back(nb::cast<ObjectCode>(code));
             }
             new (self) Linker(
                 driver::interruptibly([inputs, how = to_linker_options(options)] { return Linker(inputs, how); }));
           })
      .def("link",
           [](const Linker& self, nb::handle target) {
             return driver::interruptibly(
                 [self, type = to_code_type(target, "target_type")] { return self.link(type); });
           })
      .def("close", &Linker::close)
      .def_prop_ro("is_closed", &Linker::is_closed)
      .def_prop_ro("error_log", [](const Linker& self) { return text_object(self.error_log()); })
      .def_prop_ro("info_log", [](const Linker& self) { return text_object(self.info_log()); })
      .def_prop_ro("handle", [](const Linker& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); })
      .def_static("backend", [] { return backend_name(Linker::which_backend()); });
  m.def("_linker_flags", [](nb::handle options) { return flag_list(to_linker_options(options).flags()); });
}

}  // namespace

void bind_toolchain(nb::module_& m) {
  Py_AtExit(driver::leave_compilers);
  bind_object_code(m);
  bind_program(m);
  bind_caches(m);
  bind_linker(m);
}

}  // namespace cupola::python
