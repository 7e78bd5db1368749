// Loads, stores and atomics.
#include <algorithm>
#include <bit>

#include "cpu/translate/arithmetic.hpp"
#include "support/in_step.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::b64;
constexpr std::string_view storable = "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64";

unsigned take_vector(Emitter& e) { return 1U << (e.choose({"v2", "v4", "v8"}) + 1); }

/// LLVM's ordering for the instruction's `.sem`, if it has one.
std::string_view take_ordering(Emitter& e) {
  e.take("mmio");
  const int index = e.choose({"relaxed", "volatile", "acquire", "release", "acq_rel"});
  if (index < 2) return index < 0 ? "" : "monotonic";
  const std::string_view opcode = e.instruction().opcode;
  return opcode == "ld" ? "acquire" : opcode == "st" ? "release" : "acq_rel";
}

Scope scope_for(const Emitter& e, std::string_view ordering) {
  return ordering.empty() || ordering == "monotonic" ? Scope::none : scope_of(e.instruction());
}

/// Tells the search for races that a flag has been read.
void note_acquired(Emitter& e, Value address) {
  if (e.watched().site) e.service(nothing, "acquire", e.watched().site, {address});
}

/// Whether the compiler, and not the author, made the access volatile.
bool is_kept_in_step(const Emitter& e) {
  return e.instruction().has("volatile") && std::ranges::any_of(e.unit().variables, [](const ptx::Variable& variable) {
           return variable.name == in_step_symbol;
         });
}

/// What `ld` and `st` share.
struct Transfer {
  Transfer(Emitter& e, bool writes) : space(e.take_space()), count(take_vector(e)), type(e.take_type(storable)) {
    take_hints(e);
    ordering = take_ordering(e);
    // Code older than the memory model talks through accesses that bypass the first cache.
    const bool uncached = e.choose({"cg", "cv", "wt"}) >= 0;
    e.choose({"ca", "cs", "lu", "wb"});
    e.take("weak");
    const bool read_only = e.take("nc");
    const unsigned size = type.bits() / 8 * count;
    if (ordering.empty() && uncached && !read_only && size <= 16) ordering = "monotonic";
    if (space == Space::param || space == Space::constant || space == Space::local) ordering = {};
    if (size > (ordering.empty() ? 32 : 16)) e.fail("the vector is too long");
    const unsigned used = e.instruction().used_bytes;
    site = {.space = space,
            .size = used == 0 || writes ? size : std::min<unsigned>(std::bit_width(used), size),
            .alignment = size,
            .writes = writes,
            .strong = !ordering.empty() && !(writes && is_kept_in_step(e)),
            .may_race_in_global = read_only,
            .scope = scope_for(e, ordering)};
    suffix = ordering.empty() ? std::string(plain_access) : concat(' ', ordering, ", align ", size);
    e.traits.impure |= !ordering.empty();
  }

  unsigned item_bytes() const { return type.bits() / 8; }

  Space space;
  unsigned count;
  Type type;
  std::string_view ordering;  ///< If there is one, a vector moves in one piece.
  Site site;
  std::string suffix;
};

/// Adds to the site of a load what the search for races has to know.
void describe_load(Emitter& e, Transfer& t) {
  if (e.is_part_of_wait()) {
    t.site.strong = true;
    t.site.may_race_in_global |= !t.ordering.empty();
  }
  if (e.instruction().used_bytes != 0) t.site.ignored_bytes = ~e.instruction().used_bytes;
  const std::span<const Operand> items = e.elements(e.operand(0), t.count);
  for (unsigned i = 0; i < t.count && t.count > 1; ++i) {
    if (e.use(items[i]).mentions <= 1) t.site.ignored_bytes |= ((1U << t.item_bytes()) - 1) << i * t.item_bytes();
  }
}

/// The parameters of calls are not checked, but they carry taints.
Value site_for_taints(Emitter& e, const Transfer& t) {
  return e.watched().site ? e.watched().site : e.add_site({.space = t.space});
}

void load(Emitter& e) {
  if (is_kept_in_step(e)) e.converge();
  Transfer t(e, false);
  if (e.seeks_races()) describe_load(e, t);
  const Value address = e.access(e.operand(1), t.site);
  const unsigned bits = t.type.bits();
  Value whole;
  if (!t.ordering.empty())
    whole = e.define(integer(bits * t.count), "load atomic ", integer(bits * t.count), ", ", address, t.suffix);
  const bool is_constant =
      (t.space == Space::param && e.function().is_kernel && e.operand(1).items[0].kind == Operand::Kind::variable &&
       e.operand(1).items[0].index < e.function().parameter_count);
  const std::string suffix = is_constant ? concat(t.suffix, invariant) : t.suffix;
  const std::span<const Operand> items = e.elements(e.operand(0), t.count);
  for (unsigned i = 0; i < t.count; ++i) {
    if (items[i].kind == Operand::Kind::sink) continue;
    const Value item = whole && !e.taints() ? Value{} : e.offset(address, i * t.item_bytes());
    const Value value = whole ? e.extract(whole, i * bits, bits) : e.load(integer(bits), item, suffix);
    e.write_extended(items[i], value, t.type);
    if (e.taints() && !is_constant && t.space != Space::constant)
      e.taints()->load(items[i], item, t.item_bytes(), site_for_taints(e, t), e.watched().is_unset);
    if (!whole && e.is_awaited_load()) e.poll(address, value);
  }
  if (t.site.strong) note_acquired(e, address);
  if (whole) e.poll(address, whole);
}

void store(Emitter& e) {
  if (e.instruction().has("async") || e.instruction().has("bulk")) e.refuse();
  // Older code relies on a warp that moves in step from one volatile access of shared memory to the next.
  e.traits.converges |= is_kept_in_step(e);
  const bool in_step = is_kept_in_step(e) || (e.instruction().has("volatile") && e.instruction().has("shared"));
  if (in_step) e.converge();
  const Transfer t(e, true);
  const std::span<const Operand> items = e.elements(e.operand(1), t.count);
  std::vector<Value> values;
  for (const Operand& item : items) {
    values.push_back(item.kind == Operand::Kind::sink && t.ordering.empty() ? Value{} : e.read_low(item, t.type));
  }
  const auto write_to = [&](Value start, std::string_view suffix) {
    for (unsigned i = 0; i < t.count; ++i) {
      if (values[i]) e.store(values[i], e.offset(start, i * t.item_bytes()), suffix);
    }
  };
  const bool shows_value = e.seeks_races() && std::ranges::all_of(values, &Value::operator bool);
  if (shows_value) write_to(e.scratch(), ", align 1");
  const Value address = e.access(e.operand(0), t.site, shows_value ? e.scratch() : Value{});
  for (unsigned i = 0; i < t.count && e.taints(); ++i) {
    const bool is_member = t.count > 1 || t.item_bytes() == 1 || e.taints()->has_neighbours(e.operand(0));
    e.taints()->store(items[i], e.offset(address, i * t.item_bytes()), t.item_bytes(), site_for_taints(e, t),
                      is_member);
  }
  t.ordering.empty() ? write_to(address, t.suffix) : e.line("store atomic ", e.pack(values), ", ", address, t.suffix);
  if (in_step) e.converge();
}

/// `atom` and `red` on one element.
class Atomic {
 public:
  explicit Atomic(Emitter& e)
      : e_(e),
        space_(e.take_space()),
        kind_(static_cast<Kind>(e.require({"and", "or", "xor", "add", "min", "max", "inc", "dec", "exch", "cas"}))),
        type_(e.take_type(swaps() || kind_ == exchange   ? "b16 b32 b64 b128"
                          : kind_ >= add && kind_ <= max ? "u32 u64 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64"
                                                         : "b32 b64 u32 u64 s32 s64")),
        ordering_(take_ordering(e)) {
    take_hints(e);
    e.take("noftz");
    if (ordering_.empty()) ordering_ = "monotonic";
    if (space_ != Space::generic && space_ != Space::global && space_ != Space::shared)
      e.fail("the state space has no atomics");
    e.traits.impure = true;
    e.traits.swaps_words |= swaps();
  }

  Space space() const { return space_; }
  Type type() const { return type_; }
  Scope scope() const { return scope_for(e_, ordering_); }
  bool swaps() const { return kind_ == compare_and_swap; }

  /// Returns the old value.
  Value apply(Value address, Value b, Value c) const {
    if (space_ == Space::shared) {  // One host thread runs all that can see it.
      const Value old = e_.load(b.type, address);
      e_.store(combine(address, old, b, c), address);
      return old;
    }
    if (swaps()) return swap(address, b, c);
    if (!type_.is_float()) {
      static constexpr std::string_view names[] = {"and", "or",        "xor",       "add", "min",
                                                   "max", "uinc_wrap", "udec_wrap", "xchg"};
      const bool unsigned_extremum = (kind_ == min || kind_ == max) && !type_.is_signed();
      return e_.define(b.type, "atomicrmw ", unsigned_extremum ? "u" : "", names[kind_], ' ', address, ", ", b, ' ',
                       ordering_);
    }
    const Block again = e_.block();
    const Block done = e_.block();
    e_.jump(again);
    e_.start(again);
    const Value old = e_.define(b.type, "load atomic ", b.type, ", ", address, " monotonic, align ", b.bits() / 8);
    e_.branch(e_.icmp("eq", swap(address, old, combine(address, old, b, c)), old), done, again);
    e_.start(done);
    return old;
  }

 private:
  enum Kind { bit_and, bit_or, bit_xor, add, min, max, increment, decrement, exchange, compare_and_swap };

  Value swap(Value address, Value expected, Value desired) const {
    const Value pair =
        e_.define(expected.type, "cmpxchg ", address, ", ", expected, ", ", desired, ' ', ordering_, " monotonic");
    return e_.define(expected.type, "extractvalue {", expected.type, ", i1} ", Untyped{pair}, ", 0");
  }

  Value combine_floats(Value address, Value old, Value b) const {
    return lanewise(e_, type_, {old, b}, [&](const Value* x) {
      if (kind_ != add) return float_extremum(e_, type_.lane(), kind_ == max, x[0], x[1]);
      const auto sum = [&](bool global) { return float_sum(e_, type_.lane(), x[0], x[1], global); };
      if (space_ != Space::generic || type_.width < 32) return sum(space_ == Space::global);
      return e_.select(lies_in(e_, Space::shared, e_.as_bits(address)), sum(false), sum(true));
    });
  }

  Value combine(Value address, Value old, Value b, Value c) const {
    if (type_.is_float()) return combine_floats(address, old, b);
    switch (kind_) {
      case min:
      case max:
        return e_.intrinsic(concat(type_.is_signed() ? 's' : 'u', kind_ == min ? "min" : "max"), {old, b});
      case increment:
        return e_.select(e_.icmp("ult", old, b), e_.op("add", old, 1), 0);
      case decrement:
        return e_.select(e_.icmp("ult", e_.op("sub", old, 1), b), e_.op("sub", old, 1), b);
      case exchange:
        return b;
      case compare_and_swap:
        return e_.select(e_.icmp("eq", old, b), c, old);
      default:
        return e_.op(kind_ == bit_and ? "and" : kind_ == bit_or ? "or" : kind_ == bit_xor ? "xor" : "add", old, b);
    }
  }

  Emitter& e_;
  const Space space_;
  const Kind kind_;
  const Type type_;
  std::string_view ordering_;
};

void atomic(Emitter& e) {
  if (e.instruction().has("async")) e.refuse();
  const std::size_t first = e.instruction().opcode == "atom" ? 1 : 0;
  const unsigned count = take_vector(e);
  const Atomic atomic(e);
  const Type type = atomic.type();
  const unsigned size = type.bits() / 8 * count;
  const Value address = e.access(e.operand(first), {.space = atomic.space(),
                                                    .size = size,
                                                    .alignment = size,
                                                    .writes = true,
                                                    .strong = true,
                                                    .atomic = true,
                                                    .scope = atomic.scope()});
  std::vector<Value> values;
  for (const Operand& item : e.elements(e.operand(first + 1), count)) values.push_back(e.read(item, type));
  const Value replacement = atomic.swaps() ? e.read(first + 2, type) : Value{};
  for (unsigned i = 0; i < count; ++i) {
    const Value old = atomic.apply(e.offset(address, i * type.bits() / 8), values[i], replacement);
    if (first == 0) continue;
    const Operand& result = e.elements(e.operand(0), count)[i];
    e.write(result, old);
    if (e.use(result).mentions <= 1) continue;
    note_acquired(e, address);
    e.poll(address, old);
  }
}

constexpr Rule rules[] = {
    {"ld", load}, {"ldu", load}, {"st", store}, {"atom", atomic}, {"red", atomic},
};

}  // namespace

void take_hints(Emitter& e) {
  if (e.take("L2::cache_hint")) e.read(e.operand_count() - 1, b64);
  e.ignore({"L1::", "L2::"});
  e.choose({"cta", "cluster", "gpu", "sys"});
}

std::span<const Rule> memory_rules() { return rules; }

}  // namespace cupola::cpu::translate
