// Asynchronous copies, and the waits for them.
#include <bit>

#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::b32;

/// Where a copy reports its end, and to which blocks it goes.
struct Completion {
  Value mbarrier = word(0);
  Value blocks = word(no_multicast);
};

Completion take_completion(Emitter& e, std::size_t operand, Space space) {
  Completion completion;
  if (!e.take("mbarrier::complete_tx::bytes")) return completion;
  completion.mbarrier = mbarrier_address(e, operand, space);
  if (e.take("multicast::cluster")) completion.blocks = e.read(operand + 1, {.width = 16});
  return completion;
}

void await_copies(Emitter& e, bool bulk, Awaited what, Value pending = word(0)) {
  e.service(nothing, "await_copies", e.add_site(), {word(bulk), word(what), pending});
}

void copy_tile(Emitter& e, Space to, Space from) {
  const bool loads = to == Space::shared;
  if ((loads ? from : to) != Space::global || (loads ? to : from) != Space::shared)
    e.fail("a tile moves between global and shared memory");
  e.take("tile");
  const unsigned rank = 1 + e.require({"1d", "2d", "3d", "4d", "5d"});
  const Operand& tensor = e.operand(loads ? 1 : 0);
  if (tensor.kind != Operand::Kind::address || tensor.items.size() != 2)
    e.fail("expected a tensor map and coordinates in brackets");
  const std::span<const Operand> corner = e.elements(tensor.items[1], rank);
  for (unsigned axis = 0; axis < rank; ++axis) e.store(e.read(corner[axis], b32), e.offset(e.scratch(), 4 * axis));
  const Value map =
      e.access({.kind = Operand::Kind::address, .items = {tensor.items[0]}}, {.size = 128, .alignment = 64});
  const auto [mbarrier, blocks] = take_completion(e, 2, to);
  const Value site = e.add_site({.space = from, .alignment = loads ? 1U : 128U});
  e.add_site({.space = to, .alignment = loads ? 128U : 1U, .writes = true});
  const Value tile = e.host_pointer(e.operand(loads ? 0 : 1), Space::shared);
  e.service(nothing, "copy_tile", site, {tile, map, word(rank), e.scratch(), mbarrier, blocks});
}

void copy(Emitter& e) {
  const ptx::Instruction& instruction = e.instruction();
  if (instruction.has("im2col") || instruction.has("reduce")) e.refuse();
  e.require({"async"});
  const bool bulk = e.take("bulk");
  if (e.take("prefetch")) return e.ignore_rest();
  if (e.take("commit_group")) return void(e.service(nothing, "commit_copies", e.add_site(), {word(bulk)}));
  if (e.take("wait_all")) return await_copies(e, bulk, Awaited::all);
  if (e.take("wait_group"))
    return await_copies(e, bulk, bulk && e.take("read") ? Awaited::reads : Awaited::groups, e.read(0, b32));
  if (e.take("mbarrier")) {
    e.require({"arrive"});
    const Value barrier = mbarrier_address(e, 0, e.take_space());
    e.take_type("b64");
    await_copies(e, false, Awaited::all);
    e.service(i64, "mbarrier", e.add_site(), {word(MbarrierKind::arrive), barrier, word(e.take("noinc"))});
    return;
  }
  const std::size_t count = e.operand_count() - instruction.has("L2::cache_hint");
  take_hints(e);
  e.choose({"ca", "cg", "bulk_group"});
  const Space to = e.take_space();
  const Space from = e.take_space();
  if (to != Space::shared && (!bulk || to != Space::global)) e.fail("the copy cannot go to this state space");
  if (bulk && e.take("tensor")) return copy_tile(e, to, from);
  const Value size = e.read(2, b32);
  if (!bulk && (!size.is_constant || !std::has_single_bit(size.payload))) e.fail("the size must be 4, 8 or 16");
  Value source_size = size;
  if (!bulk && count > 3) {
    const Operand& limit = e.operand(3);
    const bool is_predicate = limit.kind == Operand::Kind::reg && e.function().registers[limit.index] == 1;
    source_size = is_predicate ? e.select(e.invert(e.read(limit, ptx::pred)), size, 0) : e.read(limit, b32);
  }
  const auto alignment = static_cast<std::uint32_t>(bulk ? 16 : size.payload);
  const auto [mbarrier, blocks] = bulk ? take_completion(e, 3, to) : Completion{};
  const Value site = e.add_site({.space = from, .alignment = alignment});
  e.add_site({.space = to, .alignment = alignment, .writes = true});
  e.service(
      nothing, "copy", site,
      {e.host_pointer(e.operand(0), to), e.host_pointer(e.operand(1), from), size, source_size, mbarrier, blocks});
}

constexpr Rule rules[] = {{"cp", copy}};

}  // namespace

std::span<const Rule> copy_rules() { return rules; }

}  // namespace cupola::cpu::translate
