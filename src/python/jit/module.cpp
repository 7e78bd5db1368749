// cupola._jit: the pipeline from the frontend's MLIR to loadable code. cupola.cuda._build is its only user.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "compiler/ptx/architectures.hpp"
#include "driver/cpu_device.hpp"
#include "jit/build.hpp"
#include "jit/cuda_source.hpp"
#include "jit/kernel_cache.hpp"

namespace cupola::jit {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using compiler::BackendOptions;
using compiler::DebugLevel;
using compiler::Lowered;
using compiler::Stage;

void translate_backend_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const TileFailure& failure) {
    constexpr const char* classes[] = {"TileUnsupportedFeatureError", "TileCompilerExecutionError",
                                       "TileCompilerTimeoutError"};
    const auto& [reason, file, line, column] = failure.refusal;
    const auto text = [](const std::string& bytes) { return nb::steal(PyUnicode_DecodeFSDefault(bytes.c_str())); };
    const nb::module_ errors = nb::module_::import_("cupola.tile._errors");
    const nb::object place =
        errors.attr("Location")(line == 0 ? nb::none() : text(file), line, static_cast<int>(column) - 1);
    const nb::object raised = errors.attr(classes[static_cast<int>(failure.kind)])(text(reason), place);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  } catch (const BackendError& error) {
    const nb::module_ errors = nb::module_::import_("cupola.errors");
    PyErr_SetString(errors.attr("compatible")(errors.attr("LoweringError")).ptr(), error.what());
  }
}

void bind_options(nb::module_& m) {
  nb::enum_<DebugLevel>(m, "DebugLevel")
      .value("none", DebugLevel::none)
      .value("lines", DebugLevel::lines)
      .value("full", DebugLevel::full);
  nb::enum_<Remap>(m, "Remap").value("off", Remap::off).value("auto", Remap::automatic).value("always", Remap::always);
  nb::enum_<Stage>(m, "Stage")
      .value("llvm_dialect", Stage::llvm_dialect)
      .value("llvm_ir", Stage::llvm_ir)
      .value("ptx", Stage::ptx);
  nb::class_<BackendOptions>(m, "BackendOptions")
      .def(nb::init<>())
      .def_rw("arch", &BackendOptions::arch)
      .def_rw("gpu", &BackendOptions::gpu)
      .def_rw("optimize", &BackendOptions::optimize)
      .def_rw("fastmath", &BackendOptions::fastmath)
      .def_rw("debug", &BackendOptions::debug)
      .def_rw("launch_bounds", &BackendOptions::launch_bounds)
      .def_rw("max_registers", &BackendOptions::max_registers)
      .def_rw("force_inline", &BackendOptions::force_inline)
      .def_rw("least_ptx_version", &BackendOptions::least_ptx_version)
      .def_rw("ptxas_options", &BackendOptions::ptxas_options);
}

/// Each of `known` is a 64-bit parameter's position, a mask and the bits under it.
nb::tuple export_tiles(const Lowered& lowered, const BackendOptions& options,
                       const std::vector<std::array<std::uint64_t, 3>>& known, std::uint64_t overlapping) {
  compiler::Facts facts = {.overlapping = overlapping};
  for (const auto& [position, mask, bits] : known)
    facts.parameters.push_back({static_cast<std::uint32_t>(position), 8, mask, bits});
  const compiler::BackendResult result = run_backend(lowered, options, facts, Stage::ptx);
  const compiler::TilePlan& plan = result.tiles;
  if (plan.is_persistent || !plan.tensor_maps.empty())
    throw TileFailure(TileFailure::Kind::refused, {"this kernel needs Cupola's launcher, and cannot be exported"});
  return nb::make_tuple(result.text, plan.threads, plan.shared_bytes);
}

void bind_steps(nb::module_& m) {
  m.def("cache_folder", &cache_folder);
  m.def("load_from_cache", [](const std::string& key) -> nb::object {
    const auto found = load_from_cache(key);
    return found ? nb::object(nb::bytes(found->data(), found->size())) : nb::none();
  });
  m.def("store_in_cache", &store_in_cache);
  m.def("runs_machine_code", &runs_machine_code, "Whether the device is a GPU.");
  m.def("wants_line_info", &wants_line_info, "Whether the device quotes source lines when a kernel faults.");
  m.def(
      "translate",
      [](const Lowered& lowered, const BackendOptions& options, Stage stage) {
        return stage == Stage::ptx ? compile_to_ptx(lowered, options, {}).code.code()
                                   : run_backend(lowered, options, {}, stage).text;
      },
      "The general version of a function, as text.");
  m.def("to_ltoir",
        [](const Lowered& lowered, const BackendOptions& options) { return compile_to_ltoir(lowered, options, {}); });
  m.def("to_cubin", [](const Lowered& lowered, const std::vector<ObjectCode>& links, const BackendOptions& options) {
    Unit unit = compile_to_ptx(lowered, options, {});
    return assemble(unit, links, options);
  });
  m.def("export_tiles", export_tiles, "PTX, the threads of its block, and its bytes of dynamic shared memory.");
  m.def("nearest_architecture",
        [](const std::string& gpu) { return std::string(compiler::nearest_architecture(gpu)); });
  m.def(
      "compile_cuda_source",
      [](const nb::bytes& saved, const nb::bytes& name, const std::vector<nb::bytes>& include_path,
         const BackendOptions& options, bool lto, bool cache, const std::string& epilogue) {
        CudaSource source = {.saved = {saved.c_str(), saved.size()}, .name = name.c_str(), .epilogue = epilogue};
        for (const nb::bytes& folder : include_path) source.include_path.emplace_back(folder.c_str());
        const auto [code, log] = compile_cuda_source(source, options, lto ? CodeType::ltoir : CodeType::ptx, cache);
        return std::pair(code, nb::bytes(log.data(), log.size()));
      },
      "saved"_a, "name"_a, "include_path"_a, "options"_a, "lto"_a, "cache"_a, "epilogue"_a,
      "The code, and NVRTC's log.");
}

const Version& latest(Build& build) { return *build.version(build.latest()); }

void bind_build(nb::module_& m) {
  nb::class_<Resources>(m, "Resources")
      .def_ro("registers", &Resources::registers)
      .def_ro("spill_stores", &Resources::spill_stores)
      .def_ro("spill_loads", &Resources::spill_loads);
  nb::class_<Build>(m, "Build", "One kernel with one signature. The methods describe the version compiled last.")
      .def(
          "__init__",
          [](Build* self, const Lowered& lowered, const BackendOptions& options, std::vector<ObjectCode> links,
             bool cache, bool specialize, bool lto, bool quote_lines, Remap remap, const char* name) {
            new (self) Build(lowered, {options, cache, specialize, lto, quote_lines, remap, name}, std::move(links));
          },
          "lowered"_a, "options"_a, "links"_a, "cache"_a, "specialize"_a, "lto"_a, "quote_lines"_a, "remap"_a, "name"_a)
      .def("object_code", [](Build& build) { return latest(build).code; })
      .def("text", [](Build& build, Stage stage) { return build.recipe()->text(latest(build), stage); })
      .def("text_after",
           [](Build& build, std::string pass) {
             const bool is_launched = build.lowered().convention == compiler::Convention::launch;
             return build.recipe()->text_after(is_launched ? latest(build).purpose : Purpose(), std::move(pass));
           })
      .def("cubin", [](Build& build) { return build.recipe()->cubin(latest(build)); })
      .def("resources", [](Build& build) { return build.recipe()->resources(latest(build)); })
      .def_prop_ro("version_count", &Build::version_count)
      .def_prop_ro("cache_hits", &Build::cache_hits);
}

}  // namespace
}  // namespace cupola::jit

NB_MODULE(_jit, m) {
  nanobind::module_::import_("cupola._core");
  nanobind::register_exception_translator(cupola::jit::translate_backend_error);
  cupola::jit::bind_options(m);
  cupola::jit::bind_steps(m);
  cupola::jit::bind_build(m);
}
