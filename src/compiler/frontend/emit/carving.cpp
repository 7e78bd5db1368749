#include "compiler/frontend/emit/carving.hpp"

namespace cupola::compiler {
namespace {

constexpr std::int64_t max_sites = 32;
/// More than any block has, and small enough to multiply.
constexpr std::int64_t too_many_bytes = std::int64_t{1} << 30;

/// The first word says how much is taken. Each site then has its offset, which is negative at first, and its size.
Reg word(Scope& e, Reg state, std::int64_t index) { return e.offset(state, i64(index), 8); }

}  // namespace

Reg new_carving_state(Scope& e) {
  const Reg state = e.stack_memory(8 * (1 + 2 * max_sites), 8);
  for (std::int64_t i = 0; i <= 2 * max_sites; ++i) e.store(word(e, state, i), i64(i % 2 ? -1 : 0), 8);
  return state;
}

Reg carve(Scope& e, const Regs& shape, std::int64_t item_size, std::int64_t alignment, Reg available) {
  const std::string site = e.shared_site();
  e.note_carving(site);
  if (e.muted) return e.fresh(Repr::i64);
  const auto number = static_cast<std::int64_t>(e.module.carved_site(site));
  if (number >= max_sites) fail("a kernel can have at most ", max_sites, " shared arrays whose shape is no constant");

  Reg size = i64(item_size);
  for (const Reg& extent : shape) {
    e.raise_if(e.compare(Test::lt, extent, i64(0)), "ValueError", "an array cannot have the extent {}", {extent});
    size = e.min(e.mul(size, e.min(extent, i64(too_many_bytes))), i64(too_many_bytes));
  }
  const Reg top_at = e.carving_state, start_at = word(e, top_at, 1 + 2 * number), size_at = word(e, start_at, 1);
  const Reg top = e.load(top_at, Repr::i64, 8), old_start = e.load(start_at, Repr::i64, 8);
  const Reg is_new = e.compare(Test::lt, old_start, i64(0));
  const Reg reserved = e.select(is_new, size, e.load(size_at, Repr::i64, 8));
  e.raise_if(e.compare(Test::gt, size, reserved), "ValueError",
             "this shared array took {} bytes when it was first made, and cannot grow to {}", {reserved, size});
  const Reg start = e.select(is_new, e.bit_and(e.add(top, i64(alignment - 1)), i64(-alignment)), old_start);
  const Reg end = e.add(start, reserved);
  e.raise_if(e.compare(Test::gt, end, available), "ValueError",
             "the launch gave {} bytes of dynamic shared memory, but the shared arrays up to this one need {}; give "
             "more, as in kernel[blocks, threads, stream, bytes]",
             {available, end});
  e.store(top_at, e.select(is_new, end, top), 8);
  e.store(start_at, start, 8);
  e.store(size_at, reserved, 8);
  return start;
}

}  // namespace cupola::compiler
