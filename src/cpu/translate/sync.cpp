// Barriers, fences and the operations of a warp.
#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::b32;
using ptx::pred;

WarpKind operator+(WarpKind first, int steps) { return static_cast<WarpKind>(static_cast<int>(first) + steps); }

Value active_lanes(Emitter& e) {
  e.traits.converges = true;
  return e.converge();
}

/// The member mask is the last operand. The forms that sm_70 removed have none, and take the lanes that run together.
Value warp_call(Emitter& e, WarpKind kind, std::size_t mask, Value value = word(0), Value selector = word(0)) {
  const Value members = e.take("sync") ? e.read(mask, b32) : active_lanes(e);
  return e.meet({Wait::Kind::warp, static_cast<std::uint8_t>(kind)}, {}, value, members, selector);
}

void write_result(Emitter& e, Value result) { e.write_pair(e.resize(result, 32), e.extract(result, 32, 1)); }

void require_sync(Emitter& e) {
  const std::string_view op = e.instruction().opcode;
  const bool is_old = e.target() < 70 && (op == "shfl" || op == "vote");
  if (!e.instruction().has("sync") && !is_old) e.fail(".sync is missing");
}

void shuffle(Emitter& e) {
  require_sync(e);
  const WarpKind kind = WarpKind::shuffle_up + e.require({"up", "down", "bfly", "idx"});
  const Value selector[] = {e.read(2, b32), e.read(3, b32)};
  Value value = e.read(1, e.take_type("b32"));
  // A taint travels with its value, above the bit of the predicate.
  constexpr unsigned taint_shift = 64 - taint_bits;
  Taints* const taints = e.taints();
  if (taints) value = e.op("or", e.resize(value, 64), e.op("shl", e.resize(taints->of(e.operand(1)), 64), taint_shift));
  const Value result = warp_call(e, kind, 4, value, e.pack(selector));
  write_result(e, result);
  if (!taints) return;
  const Operand& results = e.operand(0);
  taints->assign(results, constant(i32, 0));
  taints->assign(results.items.empty() ? results : results.items[0], e.resize(e.op("lshr", result, taint_shift), 32));
}

void vote(Emitter& e) {
  enum { ballot, any, all, uniform };
  require_sync(e);
  const int mode = e.require({"ballot", "any", "all", "uni"});
  e.take_type(mode == ballot ? "b32" : "pred");
  const Value result = warp_call(e, WarpKind::ballot, 2, e.read(1, pred));
  const Value votes = e.resize(result, 32);
  if (mode == ballot) return e.write(votes);
  const Value everyone = e.extract(result, 32, 1);
  e.write(mode == any ? e.icmp("ne", votes, 0) : mode == all ? everyone : e.op("or", everyone, e.icmp("eq", votes, 0)));
}

void match(Emitter& e) {
  require_sync(e);
  const WarpKind kind = WarpKind::match_any + e.require({"any", "all"});
  write_result(e, warp_call(e, kind, 2, e.read(1, e.take_type("b32 b64"))));
}

void reduce(Emitter& e) {
  using enum WarpKind;
  static constexpr WarpKind kinds[][2] = {{add, add},         {min_unsigned, min_signed}, {max_unsigned, max_signed},
                                          {bit_and, bit_and}, {bit_or, bit_or},           {bit_xor, bit_xor}};
  require_sync(e);
  if (e.instruction().has("f32")) e.refuse();
  const int op = e.require({"add", "min", "max", "and", "or", "xor"});
  const Type type = e.take_type("b32 u32 s32");
  e.write(e.resize(warp_call(e, kinds[op][type.is_signed()], 2, e.read(1, type)), 32));
}

void cluster_barrier(Emitter& e) {
  const bool waits = e.require({"arrive", "wait"}) != 0;
  e.needs_fiber();
  e.ignore({"aligned", "release", "relaxed", "acquire"});
  e.service(nothing, waits ? "cluster_wait" : "cluster_arrive", e.add_site());
}

void barrier(Emitter& e) {
  if (e.take("cluster")) return cluster_barrier(e);
  if (e.take("warp")) {
    require_sync(e);
    warp_call(e, WarpKind::sync, 0);
    return;
  }
  e.take("cta");
  const bool aligned = e.take("aligned") || e.instruction().opcode == "bar";
  int kind = e.require({"sync", "arrive", "red"});
  const bool reduces = kind == 2;
  if (reduces) kind += e.require({"popc", "and", "or"});
  const std::size_t first = reduces ? 1 : 0;
  const bool counted = e.operand_count() > 2 * first + 1;
  const Site site{.aligned = aligned && !counted, .skip_bit = e.skip_bit()};
  const Value id = e.read(first, b32);
  const Value vote = reduces ? e.read(first + 1 + counted, pred) : word(0);
  Value result;
  if (!counted && id.is_constant && id.payload < barrier_count &&
      static_cast<BarrierKind>(kind) != BarrierKind::arrive) {
    result = e.meet({Wait::Kind::barrier, static_cast<std::uint8_t>(kind), static_cast<std::uint32_t>(id.payload)},
                    site, vote);
  } else {
    e.needs_fiber();
    const Value threads = counted ? e.read(first + 1, b32) : word(0);
    result = e.service(i64, "barrier", e.add_site(site), {word(kind), id, threads, vote});
    e.forget_skipped_barriers();
  }
  if (reduces) e.write(e.resize(result, e.take_type(kind == 2 ? "u32" : "pred").width));
}

void fence(Emitter& e) {
  // One host thread runs a whole cluster.
  const Scope scope = scope_of(e.instruction());
  e.ignore_rest();
  e.traits.impure = true;
  if (e.seeks_races() && !e.instruction().has("proxy")) e.service(nothing, "fence", e.add_site({.scope = scope}));
  e.line(scope == Scope::cluster ? "fence syncscope(\"singlethread\") seq_cst" : "fence seq_cst");
}

void mbarrier(Emitter& e) {
  using enum MbarrierKind;
  e.ignore({"release", "acquire", "relaxed", "cta", "cluster", "noComplete"});
  e.take_type("b64");
  const Space space = e.take_space();
  const auto apply = [&](MbarrierKind kind, std::size_t address, Value value) {
    return e.service(i64, "mbarrier", e.add_site(), {word(kind), mbarrier_address(e, address, space), value});
  };
  if (const int arrival = e.choose({"arrive", "arrive_drop"}); arrival >= 0) {
    const bool expects = e.take("expect_tx");
    if (expects) apply(expect, 1, e.read(2, b32));
    e.write(
        apply(arrival == 0 ? arrive : arrive_drop, 1, !expects && e.operand_count() > 2 ? e.read(2, b32) : word(1)));
  } else if (e.choose({"test_wait", "try_wait"}) >= 0) {
    e.needs_fiber();
    const bool parity = e.take("parity");
    if (e.operand_count() > 3) e.read(3, b32);
    const MbarrierKind test =
        e.is_awaited_test() ? (parity ? await_parity : await_state) : (parity ? test_parity : test_state);
    e.write(e.resize(apply(test, 1, e.read(2, parity ? b32 : ptx::b64)), 1));
  } else if (e.take("pending_count")) {
    e.write(e.resize(e.extract(e.read(1, ptx::b64), 0, mbarrier_field_bits), 32));
  } else if (e.take("inval")) {
    apply(init, 0, word(0));
  } else {
    const int op = e.require({"init", "expect_tx", "complete_tx"});
    apply(op == 0 ? init : op == 1 ? expect : complete, 0, e.read(1, b32));
  }
}

constexpr Rule rules[] = {
    {"bar", barrier},
    {"barrier", barrier},
    {"mbarrier", mbarrier},
    {"membar", fence},
    {"fence", fence},
    {"shfl", shuffle},
    {"vote", vote},
    {"match", match},
    {"redux", reduce},
    {"elect", [](Emitter& e) { require_sync(e), write_result(e, warp_call(e, WarpKind::elect, 1)); }},
    {"activemask", [](Emitter& e) { e.take_type("b32"), e.write(active_lanes(e)); }},
    {"nanosleep",
     [](Emitter& e) {
       e.needs_fiber();
       e.service(nothing, "sleep", e.add_site(), {e.read(0, e.take_type("u32"))});
     }},
};

}  // namespace

Scope scope_of(const ptx::Instruction& instruction) {
  return instruction.has("cta") || instruction.has("cluster") ? Scope::cluster : Scope::grid;
}

Value mbarrier_address(Emitter& e, std::size_t operand, Space space) {
  return e.access(e.operand(operand), {.space = space,
                                       .size = 8,
                                       .alignment = 8,
                                       .writes = true,
                                       .strong = true,
                                       .is_mbarrier = true,
                                       .scope = Scope::cluster});
}

std::span<const Rule> sync_rules() { return rules; }

}  // namespace cupola::cpu::translate
