#include "python/cuda/binding.hpp"

#include "python/cuda/numbers.hpp"
#include "python/cuda/overload.hpp"

namespace cupola::python {
namespace {

/// `spec` is the name of a number type.
DLDataType code_of(nb::handle spec) {
  if (nb::str(spec).equal(nb::str("bfloat16"))) return {kDLBfloat, 16, 1};
  return item_type(to_dtype(spec)).code;
}

}  // namespace

Binding::Binding(const Arguments& arguments, nb::handle keywords, ComputeCapability capability, nb::object description,
                 nb::handle plan)
    : keys_(arguments.keys.begin(), arguments.keys.end()),
      capability_(capability),
      keywords_(nb::borrow(keywords)),
      overload_(plan.attr("overload")),
      native_overload_(&nb::cast<Overload&>(overload_)),
      description_(std::move(description)) {
  for (const nb::handle parameter : plan.attr("parameters")) {
    offsets_.push_back(nb::cast<std::uint32_t>(parameter[0]));
    shapes_.push_back({nb::cast<std::uint32_t>(parameter[1]), nb::cast<std::uint32_t>(parameter[2])});
  }
  for (const nb::handle conversion : plan.attr("conversions")) {
    conversions_.push_back({nb::cast<std::uint32_t>(conversion[0]), code_of(conversion[1]), code_of(conversion[2])});
  }
  for (const nb::handle literal : plan.attr("literals")) {
    const auto offset = nb::cast<std::uint32_t>(literal[0]);
    const char* const start = reinterpret_cast<const char*>(arguments.words.begin()) + offset;
    literals_.emplace_back(offset, std::string(start, nb::cast<std::size_t>(literal[1])));
  }
  for (const nb::handle limit : plan.attr("limits")) {
    limits_.push_back({nb::cast<std::uint32_t>(limit[0]) / std::uint32_t{sizeof(std::uint64_t)},
                       nb::cast<std::int64_t>(limit[1]), nb::cast<std::int64_t>(limit[2]), nb::str(limit[3]).c_str()});
  }
  const nb::bytes constants(plan.attr("constants"));
  constants_.assign(constants.c_str(), constants.size());
}

bool Binding::has_literals(const Arguments& arguments) const {
  const char* const base = reinterpret_cast<const char*>(arguments.words.begin());
  return std::ranges::all_of(literals_, [&](const auto& literal) {
    return std::string_view(base + literal.first, literal.second.size()) == literal.second;
  });
}

bool Binding::has_keywords(PyObject* keywords) const {
  return keywords && keywords_ && keywords_.equal(nb::handle(keywords));
}

void Binding::check_limits(const Arguments& arguments) const {
  for (const Limit& limit : limits_) {
    const auto value = static_cast<std::int64_t>(arguments.words.begin()[limit.word]);
    if (value < limit.least || value > limit.most) [[unlikely]]
      throw std::overflow_error(limit.complaint);
  }
}

void Binding::convert(Arguments& arguments) const {
  if (!constants_.empty()) {
    std::memcpy(arguments.words.extend((constants_.size() + 7) / 8), constants_.data(), constants_.size());
  }
  char* const base = reinterpret_cast<char*>(arguments.words.begin());
  for (const Conversion& each : conversions_) convert_number(base + each.offset, each.from, each.to);
}

std::string Binding::pack(const Parameters& parameters) const {
  std::string block;
  void* const* parameter = parameters.begin();
  for (const auto [size, alignment] : shapes_) {
    block.resize((block.size() + alignment - 1) / alignment * alignment);
    block.append(static_cast<const char*>(*parameter++), size);
  }
  return block;
}

int Binding::traverse(visitproc visit, void* arg) const {
  Py_VISIT(overload_.ptr());
  Py_VISIT(description_.ptr());
  return 0;
}

}  // namespace cupola::python
