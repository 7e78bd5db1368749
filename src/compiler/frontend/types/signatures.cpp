#include "compiler/frontend/types/signatures.hpp"

#include <algorithm>
#include <array>

#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

using Outcome = std::optional<Conversion>;

Outcome no_better_than(Conversion best, Outcome outcome) { return outcome ? std::max(best, *outcome) : outcome; }

Outcome between_numbers(const Type& from, const Type& to) {
  if (from.is(Kind::complex) && !to.is(Kind::complex)) return std::nullopt;
  if ((to.is_integral() ? common_number_type(from, to) : arithmetic_type(from, to)) != to) return Conversion::unsafe;
  return from.kind() == to.kind() && from->is_signed == to->is_signed ? Conversion::promotion : Conversion::safe;
}

Outcome between_members(const Type& from, const Type& to) {
  const auto wanted = to.is(Kind::vector) ? as_tuple_type(to)->members : to->members;
  if (from->members.size() != wanted.size()) return std::nullopt;
  Outcome worst = Conversion::promotion;
  for (std::size_t i = 0; i < wanted.size() && worst; ++i) {
    worst = no_better_than(*worst, conversion(from->members[i], wanted[i]));
  }
  return worst;
}

Outcome to_pointer(const Type& from, const Type& to) {
  const bool any_item = to.element().is(Kind::none);
  const bool fits = from.is(Kind::pointer) ? any_item || from.element().is(Kind::none)
                    : from.is(Kind::array) ? from->layout != 'A' && (any_item || from.element() == to.element())
                                           : from == int64 || from == uint64;
  return fits ? Outcome(Conversion::safe) : std::nullopt;
}

}  // namespace

Outcome conversion(const Type& given, const Type& to) {
  const Type from = strong(plain(given));
  if (from == to) return Conversion::exact;
  if (from.is(Kind::optional)) return no_better_than(Conversion::safe, conversion(from.element(), to));
  if (to.is(Kind::optional)) {
    return no_better_than(Conversion::safe, from.is(Kind::none) ? Conversion::safe : conversion(from, to.element()));
  }
  if (from.is(Kind::enumeration) && from->is_signed)
    return no_better_than(Conversion::safe, conversion(from.element(), to));
  if (from.is_number() && to.is_number()) return between_numbers(from, to);
  if (from.is(Kind::tuple) && (to.is(Kind::tuple) || to.is(Kind::vector))) return between_members(from, to);
  if (from.is(Kind::structure))
    return to.is(Kind::structure) && from->object == to->object ? between_members(from, to) : std::nullopt;
  if (to.is(Kind::pointer)) return to_pointer(from, to);
  if (from.is(Kind::array) && from->readonly && !to->readonly) {  // It stays read-only, and a store into it is refused.
    return no_better_than(Conversion::unsafe,
                          conversion(changed(from, [](TypeInfo& info) { info.readonly = false; }), to));
  }
  return unify(from, to) == to ? Outcome(Conversion::safe) : std::nullopt;
}

std::vector<std::size_t> best_signatures(const std::vector<Type>& given, const std::vector<std::vector<Type>>& lists) {
  std::vector<std::size_t> best;
  std::array<unsigned, 4> least{};
  for (std::size_t position = 0; position < lists.size(); ++position) {
    std::array<unsigned, 4> counts{};  // Of each conversion, the worst first.
    bool fits = lists[position].size() == given.size();
    for (std::size_t i = 0; i < given.size() && fits; ++i) {
      const Outcome outcome = conversion(given[i], lists[position][i]);
      fits = outcome.has_value();
      if (fits) ++counts[static_cast<int>(Conversion::unsafe) - static_cast<int>(*outcome)];
    }
    if (!fits || (!best.empty() && counts > least)) continue;
    if (counts != least) best.clear();
    least = counts;
    best.push_back(position);
  }
  return best;
}

}  // namespace cupola::compiler
