#include "compiler/frontend/types/abi.hpp"

namespace cupola::compiler {
namespace {

constexpr unsigned tensor_map_size = 128, tensor_map_alignment = 64;

EntryParameter scalar_parameter(Repr part, bool is_part = true) {
  const unsigned size = bit_width(in_memory(part)) / 8;
  return {in_memory(part), size, size, is_part};
}

void add_parameters(const Type& type, Convention convention, std::vector<EntryParameter>& all) {
  if (type.is_aggregate() || type.is(Kind::closure) || type.is(Kind::optional)) {
    if (type.is(Kind::optional)) all.push_back(scalar_parameter(Repr::i1));
    for (const Type& member : type->members) add_parameters(member, convention, all);
    return;
  }
  if (type.is(Kind::tensor_map) && convention <= Convention::numba_kernel) {
    return all.push_back({.size = tensor_map_size, .alignment = tensor_map_alignment, .is_by_value = true});
  }
  const bool is_numba_array = type.is(Kind::array) && convention != Convention::launch;
  if (is_numba_array) {  // Its owner, its parent, its size and its item's size.
    for (const Repr unused : {Repr::ptr, Repr::ptr, Repr::i64, Repr::i64})
      all.push_back(scalar_parameter(unused, false));
  }
  const std::size_t first = all.size();
  for (const Repr part : type->parts) all.push_back(scalar_parameter(part));
  if (is_numba_array && type->layout != 'A') all.insert(all.end(), type.rank(), scalar_parameter(Repr::i64, false));

  if (type.is(Kind::array)) {
    all[first].array = {0, type.rank(), static_cast<unsigned>(size_of(type.element())), type->layout == 'A'};
  } else if (type.is(Kind::record)) {
    all[first].array = {.item_size = static_cast<unsigned>(type->count)};
  } else if (type.is(Kind::integer)) {
    all[first].is_integer = size_of(type) >= 4;
  }
}

}  // namespace

std::vector<EntryParameter> entry_parameters(const Type& type, Convention convention) {
  std::vector<EntryParameter> all;
  add_parameters(type, convention, all);
  return all;
}

}  // namespace cupola::compiler
