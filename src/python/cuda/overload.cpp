#include "python/cuda/overload.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/common/state_lock.hpp"
#include "python/cuda/bindings.hpp"
#include "python/cuda/findings.hpp"
#include "python/support/owner.hpp"

namespace cupola::python {
namespace {

void raise_from(const Owner& owner, const compiler::ErrorRecord& record) {
  const nb::gil_scoped_acquire gil;
  const StateLock lock;
  const nb::object self = kept_object(owner);
  const auto triple = [](const std::uint32_t (&of)[3]) { return nb::make_tuple(of[0], of[1], of[2]); };
  const compiler::ErrorSite& site = nb::cast<const Overload&>(self).lowered().errors.at(record.site - 1);
  self.attr("_raise")(record.site - 1, site.message, site.function.c_str(), site.file.c_str(), site.line,
                      triple(record.thread), triple(record.block), nb::make_tuple(record.detail[0], record.detail[1]));
}

/// The version for another launch with the parameters that lie at `addresses`.
std::uintptr_t function_for(Overload& self, std::array<unsigned, 3> grid, std::array<unsigned, 3> block,
                            unsigned shared_memory, std::vector<std::uintptr_t> addresses) {
  self.require_fit_for_node();
  if (addresses.empty() && !(self.lowered().arrays.empty() && self.lowered().integers.empty())) {
    throw nb::value_error("this driver cannot tell a captured node's arguments: pass `args` too");
  }
  const LaunchShape shape{{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, shared_memory};
  void** const parameters = reinterpret_cast<void**>(addresses.data());
  return reinterpret_cast<std::uintptr_t>(self.select(current_state().id, shape, parameters).function);
}

nb::object written_shape(const Overload& self, std::uintptr_t function) {
  const auto shape = self.written_shape(reinterpret_cast<CUfunction>(function));
  const auto listed = [](Dim3 size) { return nb::make_tuple(size.x, size.y, size.z); };
  if (!shape) return nb::none();
  return nb::make_tuple(listed(shape->grid), listed(shape->block));
}

/// The tuned version that launches like the last one take, or null.
const jit::Version* tuned_version(Overload& self) {
  const runtime::Tuning* tuning = self.tuner().latest();
  return tuning && tuning->leader() ? tuning->leader()->version.get() : nullptr;
}

nb::tuple describe_tuning(Overload& self) {
  const runtime::Tuning* tuning = self.tuner().latest();
  const jit::Version* version = tuned_version(self);
  return nb::make_tuple(self.tuner().refusal(), tuning && tuning->phase() == runtime::Tuning::Phase::settled,
                        version ? std::optional(version->purpose.mapping->text()) : std::nullopt,
                        version && version->remaps(), version ? version->remarks : std::vector<std::string>(),
                        tuning ? tuning->seconds() : std::nullopt);
}

nb::tuple survey(Overload& self, const compiler::Lowered& lowered) {
  const auto [obstacle, candidates, gain] = self.build().recipe()->survey(lowered, self.known_launch());
  nb::list texts;
  for (const compiler::Mapping& mapping : candidates) texts.append(mapping.text());
  const bool may_wait = obstacle.reason.empty() && !self.build().version(self.build().latest())->is_tunable;
  return nb::make_tuple(may_wait ? "a thread may wait for data from elsewhere" : obstacle.reason,
                        nb::bytes(obstacle.file.data(), obstacle.file.size()), obstacle.line, texts);
}

const jit::Version& version_in_use(Overload& self) {
  const jit::Version* tuned = tuned_version(self);
  return tuned ? *tuned : *self.build().version(self.build().latest());
}

nb::tuple describe_tiles(Overload& self) {
  const jit::Version& version = *self.latest(current_state().id).version;
  const compiler::TilePlan& plan = version.tiles;
  return nb::make_tuple(plan.threads, plan.shared_bytes, plan.is_persistent, plan.tensor_maps.size(), version.remarks);
}

void bind_tuning(nb::class_<Overload>& type) {
  type.def("_written_shape", written_shape)
      .def("_tuning", describe_tuning)
      .def("_survey", survey)
      .def("_impose", [](Overload& self, std::string_view mapping,
                         bool is_exact) { self.tuner().impose(compiler::Mapping::parse(mapping), is_exact); })
      .def("_tuned_ptx",
           [](Overload& self) { return self.build().recipe()->text(version_in_use(self), compiler::Stage::ptx); })
      .def("_tuned_cubin", [](Overload& self) { return self.build().recipe()->cubin(version_in_use(self)); })
      .def("_tuned_after", [](Overload& self, std::string pass) {
        return self.build().recipe()->text_after(version_in_use(self).purpose, std::move(pass));
      });
}

}  // namespace

void Overload::set_up(runtime::ContextId context, CUfunction function) {
  nb::find(*this).attr("_set_up")(context, reinterpret_cast<std::uintptr_t>(function));
}

std::shared_ptr<Outcome> Overload::new_outcome(const ContextState& state) {
  return state.errors->take(this, [self = keep(nb::find(*this))](const auto& record) { raise_from(self, record); });
}

void Overload::require_fit_for_node() const {
  if (lowered().is_tiled) throw nb::value_error("a tile kernel joins a graph only by capture, and cannot be reshaped");
  if (moved_shared_bytes() == 0) return;
  throw nb::value_error("a kernel with over 48 KiB of fixed shared arrays joins a graph only by capture");
}

void bind_overload(nb::module_& module) {
  nb::class_<Overload> type(module, "Overload");
  bind_tuning(type);
  bind_findings(type);
  type.def(nb::init<jit::Build&, const char*, int, bool>())
      .def_prop_ro(
          "cooperative", [](const Overload& self) { return self.is_cooperative(); },
          "Whether the kernel synchronises its whole grid.")
      .def("_function_for", function_for)
      .def("_tile_plan", describe_tiles)
      .def("_function",
           [](Overload& self) {
             return reinterpret_cast<std::uintptr_t>(self.latest(current_state().id).kernel.function());
           })
      .def("_attribute",
           [](Overload& self, int which) {
             return self.latest(current_state().id).kernel.attribute(static_cast<CUfunction_attribute>(which));
           })
      .def("_active_blocks", [](Overload& self, int threads, unsigned shared_memory) {
        const Kernel& kernel = self.latest(current_state().id).kernel;
        shared_memory += self.moved_shared_bytes();
        kernel.reserve_shared_memory(shared_memory);
        return kernel.max_active_blocks_per_multiprocessor(threads, shared_memory);
      });
  module.def("limit_tile_compiling", jit::limit_tile_compiling);
  module.def("overload_of", [](std::uintptr_t function) {
    auto* const found = static_cast<Overload*>(Overload::owning(reinterpret_cast<CUfunction>(function)));
    const nb::object alive = found ? nb::find(*found) : nb::object();  // Another thread may be about to destroy it.
    return alive ? alive : nb::none();
  });
}

}  // namespace cupola::python
