#include "python/cuda/findings.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "jit/findings.hpp"

namespace cupola::python {
namespace {

using namespace nb::literals;
using compiler::Finding;
using compiler::Lowered;

nb::list listed(const std::vector<Finding>& findings) {
  constexpr const char* kinds[] = {"heap", "local", "uncoalesced", "indirect"};
  constexpr const char* effects[] = {"read", "write", "update"};
  nb::list all;
  for (const auto& [kind, file, line, column, bytes, room, excess, effect, arrays] : findings) {
    all.append(nb::make_tuple(kinds[static_cast<int>(kind)], nb::bytes(file.data(), file.size()), line, column, bytes,
                              room, excess, effects[static_cast<int>(effect)], arrays));
  }
  return all;
}

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::tuple launch_shape(Overload& self) {
  const jit::Purpose launch = self.known_launch();
  const bool is_typical = launch.sample.parameters.empty() && !launch.facts.knows_grid();
  return nb::make_tuple(is_typical ? std::nullopt : std::optional(launch.sample.grid), launch.facts.block);
}

nb::list find_accesses(Overload& self, const Lowered& lowered, const nb::bytes& library,
                       const std::optional<std::string>& mapping) {
  jit::Purpose launch = jit::with_sizes(lowered, self.known_launch());
  launch.mapping = mapping ? std::optional(compiler::Mapping::parse(*mapping)) : std::nullopt;
  return listed(jit::find_accesses(*self.build().recipe(), lowered, launch, text_of(library)));
}

nb::tuple find_storage(Overload& self, const Lowered& lowered, const nb::bytes& library, bool tuned, bool with_cubin) {
  const runtime::Tuning* tuning = tuned ? self.tuner().latest() : nullptr;
  const auto version =
      tuning && tuning->leader() ? tuning->leader()->version : self.build().version(self.build().latest());
  const auto [findings, cubin] =
      jit::find_storage(*self.build().recipe(), lowered, version->purpose, text_of(library), with_cubin);
  return nb::make_tuple(listed(findings), cubin ? nb::bytes(cubin.code().data(), cubin.code().size()) : nb::bytes(""));
}

}  // namespace

void bind_findings(nb::class_<Overload>& type) {
  type.def("_launch_shape", launch_shape)
      .def("_find_accesses", find_accesses, "lowered"_a, "library"_a, "mapping"_a.none())
      .def("_find_storage", find_storage, "lowered"_a, "library"_a, "tuned"_a, "with_cubin"_a);
}

}  // namespace cupola::python
