// cupola._bindings: the marshalling core. cupola.bindings describes each C type and function to it on first use.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "cupola/work.hpp"
#include "driver/driver.hpp"
#include "driver/libraries.hpp"
#include "driver/runtime.hpp"
#include "driver/session.hpp"
#include "python/bindings/function.hpp"
#include "python/bindings/record.hpp"
#include "python/common/interpreter_lock.hpp"
#include "python/common/interrupt.hpp"
#include "python/common/state_lock.hpp"
#include "support/text.hpp"

namespace cupola::python::bindings {
namespace {

using namespace nb::literals;

/// Codecs and functions last as long as the process, and so do the objects that they refer to.
PyObject* lasting(nb::handle object) { return object.is_none() ? nullptr : object.inc_ref().ptr(); }

const Codec* optional_codec(nb::handle capsule) { return capsule.is_none() ? nullptr : &codec_of(capsule); }

nb::capsule make_codec(Kind kind, std::string name, size_t size, bool is_signed, nb::handle type,
                       std::vector<std::string> accepted, nb::handle element, nb::handle members, nb::handle adapt,
                       std::uint32_t stamp) {
  auto* codec = new Codec{kind,
                          std::move(name),
                          size,
                          is_signed,
                          reinterpret_cast<PyTypeObject*>(lasting(type)),
                          std::move(accepted),
                          optional_codec(element),
                          lasting(members),
                          lasting(adapt),
                          {},
                          stamp};
  if (kind == Kind::handle) {
    codec->layout = {static_cast<HandleForm>(nb::cast<int>(type.attr("_layout")[0])), static_cast<std::uint8_t>(size)};
  }
  return nb::capsule(codec, "codec");
}

nb::object function(std::string name, nb::handle module_name, std::string doc, nb::list params, nb::handle result,
                    bool blocks, bool compiles, nb::object resolve, nb::object fail) {
  Signature signature{std::move(name), std::move(doc), {}, &codec_of(result), blocks, compiles, std::move(resolve)};
  if (!fail.is_none()) signature.fail = std::move(fail);
  for (const nb::handle param : params) {
    signature.params.push_back({nb::cast<std::string>(param[0]), nb::cast<Role>(param[1]), &codec_of(param[2]),
                                nb::cast<std::vector<int>>(param[3]), nb::cast<int>(param[4]),
                                nb::cast<bool>(param[5])});
  }
  return make_function(std::move(signature), module_name);
}

/// Runs what may load a library or start CUDA: without the GIL, and with its failure as a CudaSupportError.
template <class Work>
auto reaching_cuda(Work work) {
  try {
    const InterpreterReleased released;
    return work();
  } catch (const CudaSupportError& error) {
    const nb::object errors = nb::module_::import_("cupola.errors");
    PyErr_SetString(errors.attr("compatible")(errors.attr("CudaSupportError")).ptr(), error.what());
    throw nb::python_error();
  }
}

/// cuFile starts on first use. Without a driver that fails, and the next attempt hangs.
void require_driver_for_cufile(std::string_view function) {
  const bool is_setting = function.find("Parameter") != function.npos || function == "cuFileGetVersion";
  if (is_setting || driver::installed_version() != 0) return;
  throw CudaSupportError(concat(function, " needs NVIDIA's driver, which is not installed"));
}

std::uintptr_t find_function(const std::string& api, const std::string& name, int version) {
  return reinterpret_cast<std::uintptr_t>(reaching_cuda([&] {
    using driver::Library;
    if (api == "driver") return driver::lookup(name.c_str(), version);
    if (api == "runtime") return driver::runtime_function(name.c_str());
    if (void* found = api == "nvml" ? driver::nvml_of_cpu_device(name.c_str()) : nullptr) return found;
    if (api == "cufile") require_driver_for_cufile(name);
    constexpr std::pair<std::string_view, Library> libraries[] = {
        {"nvrtc", Library::nvrtc}, {"nvjitlink", Library::nvjitlink}, {"nvvm", Library::nvvm},
        {"nvml", Library::nvml},   {"nvfatbin", Library::nvfatbin},   {"cufile", Library::cufile}};
    for (const auto& [known, library] : libraries) {
      if (known == api) return driver::find_symbol(library, name.c_str());
    }
    throw std::invalid_argument(concat("there is no API called ", api));
  }));
}

void bind_marshalling(nb::module_& m) {
  nb::enum_<Kind>(m, "Kind")
      .value("integer", Kind::integer)
      .value("boolean", Kind::boolean)
      .value("real", Kind::real)
      .value("enumeration", Kind::enumeration)
      .value("handle", Kind::handle)
      .value("pointer", Kind::pointer)
      .value("string", Kind::string)
      .value("text", Kind::text)
      .value("chars", Kind::chars)
      .value("inline_string", Kind::inline_string)
      .value("inline_text", Kind::inline_text)
      .value("record", Kind::record)
      .value("array", Kind::array)
      .value("reference", Kind::reference)
      .value("kernel_params", Kind::kernel_params);
  nb::enum_<Role>(m, "Role")
      .value("value_in", Role::in)
      .value("out", Role::out)
      .value("inout", Role::inout)
      .value("array", Role::array)
      .value("out_array", Role::out_array)
      .value("out_bytes", Role::out_bytes)
      .value("borrowed", Role::borrowed)
      .value("source", Role::source)
      .value("target", Role::target);
  m.attr("Record") = nb::handle(reinterpret_cast<PyObject*>(record_type()));
  m.def("codec", make_codec, "kind"_a, "name"_a, "size"_a = 8, "signed"_a = false, "type"_a = nb::none(),
        "accepted"_a = nb::tuple(), "element"_a = nb::none(), "members"_a = nb::none(), "adapt"_a = nb::none(),
        "stamp"_a = 0, "Describes a C type.");
  m.def(
      "never_waits", [](const std::string& name) { return driver::manner_of(name) == driver::Manner::instant; },
      "name"_a);
  m.def("function", function, "name"_a, "module"_a, "doc"_a, "params"_a, "result"_a, "blocks"_a, "compiles"_a,
        "resolve"_a, "fail"_a.none(), "A callable. Each parameter is (name, role, codec, sizes, extra, optional).");
  m.def(
      "add_field",
      [](nb::handle type, std::string name, nb::handle codec, size_t offset, nb::handle count, size_t count_offset,
         std::string count_name) {
        add_field(type, {std::move(name), &codec_of(codec), offset, optional_codec(count), count_offset,
                         std::move(count_name)});
      },
      "type"_a, "name"_a, "codec"_a, "offset"_a, "count"_a = nb::none(), "count_offset"_a = 0, "count_name"_a = "");
}

void bind_libraries(nb::module_& m) {
  m.def("find_function", find_function, "api"_a, "name"_a, "version"_a,
        "The function's address, or 0 if it is lacking.");
  m.def(
      "driver_version", [] { return reaching_cuda(driver::expected_version); },
      "The CUDA version of the driver that is or would be used, or 0 without one. It does not start CUDA.");
  m.def("runtime_version", [] { return reaching_cuda(driver::runtime_version); });
  m.def("cufile_version", [] {
    constexpr auto library = driver::Library::cufile;
    return reaching_cuda([] { return driver::has_library(library) ? driver::library_version(library) : 0; });
  });
  m.def("second_status", second_status, "Of this thread's last failure, for a function that returns two statuses.");
  m.def("device_kind", [] { return reaching_cuda(driver::is_cpu_device) ? "cpu" : "gpu"; }, "It starts CUDA.");
  m.def("call_in_callback", [](nb::handle function, const nb::args& arguments) {
    const InCallback in_callback;
    const StateUnlock unlock;
    return function(*arguments);
  });
  m.def("failure_detail", [](int status) { return take_failure_detail(static_cast<CUresult>(status)); });
  m.def(
      "describe_components",
      [] {
        nb::list rows;
        for (const driver::Component& each : reaching_cuda(driver::describe_components)) {
          rows.append(nb::make_tuple(each.name, owned(PyUnicode_DecodeFSDefault(each.path.c_str())), each.version,
                                     each.problem));
        }
        return rows;
      },
      "(name, path, version, problem) for the driver, each library, libdevice and the headers.");
}

}  // namespace
}  // namespace cupola::python::bindings

NB_MODULE(_bindings, m) {
  using namespace cupola::python;
  if (handle_api() == nullptr) nanobind::raise_python_error();
  install_interrupt_check();
  Py_AtExit(cupola::driver::leave_compilers);
  bindings::bind_marshalling(m);
  bindings::bind_libraries(m);
}
