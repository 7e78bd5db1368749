// Reading, writing and updating arrays: a window at a time, or elements by their indices.
#include <algorithm>
#include <cctype>
#include <cmath>

#include "compiler/frontend/tiles/arrays.hpp"

namespace cupola::compiler::tiles {
namespace {

/// The options of an access.
struct Manner {
  /// `orders` are those that it can have, with the default first.
  Manner(const Call& c, std::string_view orders)
      : is_checked(fixed_flag(c, "check_bounds", true)), allows_tma(fixed_flag(c, "allow_tma", true)) {
    if (const Value latency = named(c, "latency"); !latency.is(Kind::none)) {
      const std::int64_t hint = fixed_integer(latency, "the latency");
      if (hint < 1 || hint > 10) fail_as(Cause::value, "the latency must be between 1 and 10, not ", hint);
    }
    const std::string_view usual = orders.substr(0, orders.find(' '));
    order = fixed_mode(named(c, "memory_order"), "MemoryOrder", usual);
    scope = fixed_mode(named(c, "memory_scope"), "MemoryScope", usual == "WEAK" ? "NONE" : "DEVICE");
    if (!is_among(order, orders)) fail("the memory order ", order, " is not valid here; there are: ", orders);
    if (scope == "CLUSTER" || is_weak() != (scope == "NONE")) {
      fail("the memory order ", order, " needs the memory scope ", is_weak() ? "NONE" : "BLOCK, DEVICE or SYS",
           ", not ", scope);
    }
  }

  bool is_weak() const { return order == "WEAK"; }

  /// The order and the scope, as the dialect spells them.
  std::string words() const {
    std::string text = concat(order, " ", scope == "SYS" ? "system" : scope == "NONE" ? "device" : scope, " ");
    for (char& letter : text) letter = static_cast<char>(std::tolower(letter));
    return text;
  }

  bool is_checked, allows_tma;
  std::string order, scope;
};

constexpr std::string_view load_orders = "WEAK RELAXED ACQUIRE", store_orders = "WEAK RELAXED RELEASE",
                           atomic_orders = "ACQ_REL RELAXED ACQUIRE RELEASE";

Reg to_memory(Scope& e, Reg elements) {
  return as_tile(e, e.resize(elements, in_memory(element_of(elements.repr)), false));
}

Value from_memory(Scope& e, const Type& dtype, const Shape& shape, Reg elements) {
  return tile_value(e, dtype, shape,
                    dtype.is(Kind::boolean) ? e.compare(Test::ne, elements, zero(elements.repr)) : elements);
}

/// The dialect has no arrays without axes.
ArrayView with_an_axis(ArrayView array) {
  if (array.rank() == 0) array.shape = {i64(1)};
  return array;
}

Value padding_value(const Type& dtype, std::string_view mode) {
  if (is_among(mode, "UNDETERMINED ZERO")) return loose(0);
  if (!is_floating(dtype) || (mode.ends_with("INF") && dtype->name == "float8_e4m3fn")) {
    fail("an array of ", dtype, " cannot be padded with ", mode);
  }
  const double number = mode == "NAN" ? NAN : mode == "NEG_ZERO" ? -0.0 : mode == "POS_INF" ? INFINITY : -INFINITY;
  return scalar(weak(float64), real(Repr::f64, number));
}

/// Of 0, an infinity or NaN.
std::int64_t bits_of_padding(Reg padding) {
  if (padding.repr == Repr::f64) return padding.bits;
  if (!is_float(padding.repr)) return static_cast<std::int64_t>(padding.unsigned_bits());
  const std::int64_t single = std::bit_cast<std::uint32_t>(static_cast<float>(padding.real()));
  if (padding.repr == Repr::f16) return (single >> 16 & 0x8000) | (single >> 13 & 0x7fff);
  return padding.repr == Repr::bf16 ? single >> 16 : single;
}

/// Elements of an array, named by a tile of indices for each axis.
struct Elements {
  /// The operand that gives each of them a value.
  Reg operand(Scope& e, const Value& value, std::string_view what) const {
    return to_memory(e, broadcast(e, cast_implicitly(e, value, array.element, what), shape_of(value), shape, what));
  }

  /// Writes `operation`, and returns its result if it `gives` one. `more` follows the value.
  Value access(Scope& e, std::string_view operation, const Manner& manner, Reg value, bool gives,
               std::string_view more = {}) const {
    if (operation != "gather") require_writable(array.first());
    const Reg wanted = as_tile(e, mask ? *mask : broadcast(e, bit(true), {}, shape));
    const Regs given = indices.empty() ? Regs{as_tile(e, i32(0))} : indices;
    const PlaceText place = spell(e, with_an_axis(array).at(given));
    const std::string text =
        concat("tile.", operation, " ", manner.words(), place.operands, " if ", e.name(wanted), ", ", e.name(value),
               more, manner.is_checked && has_bounds ? "" : " {unchecked}", place.types, "[",
               join(reprs_of(given), ", "), "], ", wanted.repr, ", ", value.repr);
    if (gives) return from_memory(e, array.element, shape, block_op(e, value.repr, {text}));
    e.uses_block = true;
    e.statement({text});
    return {};
  }

  ArrayView array;
  Shape shape;
  Regs indices;
  std::optional<Reg> mask;
  bool has_bounds = true;
};

/// Those that the first two arguments and the mask name. The first is an array or its raw memory.
Elements indexed(Call& c) {
  Scope& e = c.e;
  const bool is_raw = c[0].is(Kind::handle) && c[0].type->label == "RawArrayMemory" && !c.name.starts_with("tile.");
  Elements elements{.array = array_of(e, is_raw ? c[0].member(0) : c[0]), .has_bounds = !is_raw};
  const Values indices = listed(c[1]);
  if (indices.size() != elements.array.rank()) {
    fail("an array of rank ", elements.array.rank(), " needs as many indices, not ", indices.size());
  }
  for (const Value& index : indices) {
    if (!dtype_of(numeric(index, "an index")).is(Kind::integer))
      fail("an index must be an integer, not ", dtype_of(index));
    elements.shape = common_shape(elements.shape, shape_of(index));
  }
  for (const Value& index : indices) {
    const Type dtype = dtype_of(index), wide = dtype == int32 || bit_width(dtype.repr()) < 32 ? int32 : int64;
    elements.indices.push_back(as_tile(e, cast_and_broadcast(e, index, wide, elements.shape)));
  }
  if (const Value mask = named(c, "mask"); !mask.is(Kind::none)) {
    if (dtype_of(numeric(mask, "the mask")) != boolean) fail("the mask must be boolean, not ", dtype_of(mask));
    elements.mask = broadcast(e, mask.reg(), shape_of(mask), elements.shape, "the mask");
  }
  return elements;
}

/// The indices from `start` on, along one axis of a tile.
Reg run_of_indices(Scope& e, const Shape& shape, std::size_t axis, Reg start) {
  const Shape length{shape[axis]};
  const Reg offsets = e.resize(positions(e, length, 0), Repr::i64, true);
  Shape along(shape.size(), 1);
  along[axis] = shape[axis];
  return broadcast(e, e.add(broadcast(e, start, {}, length), offsets), along, shape);
}

/// Those of an advanced index: a tile of indices for one axis, and a `Slice` for each other.
Elements sliced(Call& c) {
  Scope& e = c.e;
  Elements elements{array_of(e, c[0])};
  const Values items = listed(c[1]);
  const auto is_sparse = [](const Value& item) {
    return item.is(Kind::tile) && shape_of(item).size() == 1 && dtype_of(item).is(Kind::integer);
  };
  const auto is_slice = [](const Value& item) { return item.is(Kind::handle) && item.type->label == "Slice"; };
  if (items.size() < 2 || items.size() != elements.array.rank() || std::ranges::count_if(items, is_sparse) != 1 ||
      std::ranges::count_if(items, is_slice) != std::ssize(items) - 1) {
    c.refuse("it takes an array with several axes, a 1-D tile of integers for one of them, and a Slice for each other");
  }
  Values lengths;
  for (const Value& item : items) lengths.push_back(is_slice(item) ? item.member(1) : loose(shape_of(item)[0]));
  const Shape& shape = elements.shape = fixed_shape(tuple_value(lengths));
  for (std::size_t axis = 0; axis < items.size(); ++axis) {
    Shape along(shape.size(), 1);
    along[axis] = shape[axis];
    const Value& item = items[axis];
    elements.indices.push_back(is_slice(item) ? run_of_indices(e, shape, axis, index_of(e, item.member(0), ""))
                                              : broadcast(e, cast(e, item, int64), along, shape));
  }
  return elements;
}

/// One tile of an array.
struct Window : Tiling {
  Window(Scope& e, const Tiling& tiling, const Value& index) : Tiling(tiling) {
    const Values indices = listed(index);
    if (indices.size() != array.rank())
      fail("an array of rank ", array.rank(), " needs as many indices, not ", indices.size());
    for (const Value& each : indices)
      corner.push_back(e.mul(index_of(e, each, "an index"), i64(steps[corner.size()]), Overflow::never));
    if (array.rank() == 0) array = with_an_axis(array), corner = {i64(0)}, lengths = {1};
  }

  Elements elements(Scope& e) const {
    Elements all{array, shape};
    for (const Reg& start : corner) all.indices.push_back(run_of_indices(e, lengths, all.indices.size(), start));
    return all;
  }

  /// `value` is what follows the shape.
  std::string text(Scope& e, std::string_view value, const Manner& manner, std::vector<std::string> attributes) const {
    if (!manner.is_checked) attributes.emplace_back("unchecked");
    const PlaceText place = spell(e, array.at(corner));
    return concat(place.operands, " shape [", join(lengths, ", "), "]", value,
                  attributes.empty() ? "" : concat(" {", join(attributes, ", "), "}"), place.types);
  }

  Regs corner;
};

Value load_window(Call& c, const Tiling& tiling, std::string_view mode) {
  Scope& e = c.e;
  const Window window(e, tiling, c[1]);
  const Manner manner(c, load_orders);
  const Type& dtype = window.array.element;
  const Value padding = padding_value(dtype, mode);
  if (!manner.is_weak()) {
    const Elements elements = window.elements(e);
    return elements.access(e, "gather", manner, elements.operand(e, padding, "the padding"), true);
  }
  std::vector<std::string> attributes;
  if (const auto bits = bits_of_padding(cast(e, padding, dtype)))
    attributes.push_back(concat("padding = ", bits, " : i64"));
  if (!manner.allows_tma) attributes.emplace_back("no_tma");
  const Repr repr = tile_repr(in_memory(dtype.repr()), bits_of(window.shape));
  return from_memory(e, dtype, window.shape,
                     block_op(e, repr, {"tile.load ", window.text(e, "", manner, attributes), " -> ", repr}));
}

Value store_window(Call& c, const Tiling& tiling) {
  Scope& e = c.e;
  const Window window(e, tiling, c[1]);
  const Manner manner(c, store_orders);
  const Reg value = Elements{window.array, window.shape}.operand(e, c[2], "the stored tile");
  if (!manner.is_weak()) return window.elements(e).access(e, "scatter", manner, value, false);
  require_writable(window.array.first());
  e.uses_block = true;
  e.statement({"tile.store ", window.text(e, concat(" = ", e.name(value)), manner, {}), ", ", value.repr});
  return {};
}

Value load_tile(Call& c) {
  return load_window(c, Tiling::of(c.e, c[0], fixed_shape(c[2]), c[3]),
                     fixed_mode(c[4], "PaddingMode", "UNDETERMINED"));
}

Value load_from_view(Call& c) {
  const Tiling tiling = Tiling::of_view(c.e, c[0]);
  return load_window(c, tiling, c[0].member(view_padding).type->label);
}

Value store_tile(Call& c) {
  return store_window(c, Tiling::of(c.e, c[0], shape_of(numeric(c[2], "what is stored")), c[3]));
}

Value gather(Call& c) {
  const Elements elements = indexed(c);
  const Value padding = c.has(3) ? c[3] : loose(0);
  return elements.access(c.e, "gather", Manner(c, "WEAK"), elements.operand(c.e, padding, "the padding"), true);
}

Value scatter(Call& c) {
  const Elements elements = indexed(c);
  return elements.access(c.e, "scatter", Manner(c, "WEAK"), elements.operand(c.e, c[2], "the stored value"), false);
}

Value load_sliced(Call& c) {
  const Elements elements = sliced(c);
  const Value padding = padding_value(elements.array.element, fixed_mode(c[2], "PaddingMode", "UNDETERMINED"));
  return elements.access(c.e, "gather", Manner(c, "WEAK"), elements.operand(c.e, padding, "the padding"), true);
}

Value store_sliced(Call& c) {
  const Elements elements = sliced(c);
  if (shape_of(numeric(c[2], "what is stored")) != elements.shape) {
    fail("the tile has the shape ", show(shape_of(c[2])), ", but the indices have ", show(elements.shape));
  }
  return elements.access(c.e, "scatter", Manner(c, "WEAK"), elements.operand(c.e, c[2], "the stored tile"), false);
}

/// The call's target is the kind of update, or "swap".
Value update(Call& c, const Elements& elements, std::string_view orders) {
  Scope& e = c.e;
  const Type& dtype = elements.array.element;
  const std::string_view kind = c.details.target;
  const bool is_wide = bit_width(dtype.repr()) >= 32;
  if (dtype.is(Kind::real) ? kind != "add" && !(is_wide && is_among(kind, "exchange swap"))
                           : !dtype.is(Kind::integer) || !is_wide) {
    fail(c.name.substr(c.name.find('.') + 1), "() is not supported for arrays of ", dtype);
  }
  if (dtype == bfloat16 && e.module.compute_capability < 90)
    fail_as(Cause::feature, "adding to bfloat16 atomically needs compute capability 9.0");
  if (kind.starts_with("bit_") && !is_loose(numeric(c[2], "the update")) && dtype_of(c[2]) != dtype) {
    fail("a bitwise update must have the array's dtype ", dtype, ", not ", dtype_of(c[2]));
  }
  const Manner manner(c, orders);
  const Reg first = elements.operand(e, c[2], kind == "swap" ? "the expected value" : "the update");
  if (kind == "swap") {
    return elements.access(e, kind, manner, elements.operand(e, c[3], "the desired value"), true,
                           concat(" for ", e.name(first)));
  }
  return elements.access(e, concat("atomic ", dtype.is_unsigned() && is_among(kind, "min max") ? "u" : "", kind),
                         manner, first, true);
}

Value atomic(Call& c) { return update(c, indexed(c), atomic_orders); }

Value atomic_store(Call& c) {
  update(c, Window(c.e, Tiling::of_view(c.e, c[0]), c[1]).elements(c.e), "RELAXED");
  return {};
}

constexpr std::string_view by_indices = "array indices update check_bounds? memory_order? memory_scope?",
                           by_offset = "self offset update mask? memory_order? memory_scope?",
                           by_tile = "self index update";

constexpr Builtin table[] = {
    {"tile.load",
     "array index shape order? padding_mode? check_bounds? latency? allow_tma? memory_order? memory_scope?", load_tile},
    {"tile.store", "array index tile order? check_bounds? latency? allow_tma? memory_order? memory_scope?", store_tile},
    {"TiledView.load", "self index check_bounds? latency? allow_tma?", load_from_view},
    {"TiledView.store", "self index tile check_bounds? latency? allow_tma?",
     [](Call& c) { return store_window(c, Tiling::of_view(c.e, c[0])); }},
    {"tile.gather", "array indices mask? padding_value? check_bounds? latency?", gather},
    {"tile.scatter", "array indices value mask? check_bounds? latency?", scatter},
    {"RawArrayMemory.load_offset", "self offset mask? padding_value? latency?", gather},
    {"RawArrayMemory.store_offset", "self offset value mask? latency?", scatter},
    {"tile.load_advanced_indexing", "array indices padding_mode? latency? allow_tma?", load_sliced},
    {"tile.store_advanced_indexing", "array indices tile latency? allow_tma?", store_sliced},
    {"tile.atomic_cas",
     "array indices expected desired check_bounds? memory_order? memory_scope?",
     atomic,
     {.target = "swap"}},
    {"tile.atomic_xchg", by_indices, atomic, {.target = "exchange"}},
    {"tile.atomic_add", by_indices, atomic, {.target = "add"}},
    {"tile.atomic_min", by_indices, atomic, {.target = "min"}},
    {"tile.atomic_max", by_indices, atomic, {.target = "max"}},
    {"tile.atomic_and", by_indices, atomic, {.target = "bit_and"}},
    {"tile.atomic_or", by_indices, atomic, {.target = "bit_or"}},
    {"tile.atomic_xor", by_indices, atomic, {.target = "bit_xor"}},
    {"RawArrayMemory.atomic_cas_offset",
     "self offset expected desired mask? memory_order? memory_scope?",
     atomic,
     {.target = "swap"}},
    {"RawArrayMemory.atomic_xchg_offset", by_offset, atomic, {.target = "exchange"}},
    {"RawArrayMemory.atomic_add_offset", by_offset, atomic, {.target = "add"}},
    {"RawArrayMemory.atomic_min_offset", by_offset, atomic, {.target = "min"}},
    {"RawArrayMemory.atomic_max_offset", by_offset, atomic, {.target = "max"}},
    {"RawArrayMemory.atomic_and_offset", by_offset, atomic, {.target = "bit_and"}},
    {"RawArrayMemory.atomic_or_offset", by_offset, atomic, {.target = "bit_or"}},
    {"RawArrayMemory.atomic_xor_offset", by_offset, atomic, {.target = "bit_xor"}},
    {"TiledView.atomic_store_add", by_tile, atomic_store, {.target = "add"}},
    {"TiledView.atomic_store_min", by_tile, atomic_store, {.target = "min"}},
    {"TiledView.atomic_store_max", by_tile, atomic_store, {.target = "max"}},
    {"TiledView.atomic_store_and", by_tile, atomic_store, {.target = "bit_and"}},
    {"TiledView.atomic_store_or", by_tile, atomic_store, {.target = "bit_or"}},
    {"TiledView.atomic_store_xor", by_tile, atomic_store, {.target = "bit_xor"}},
};

}  // namespace

constexpr std::span<const Builtin> access_builtins = table;

}  // namespace cupola::compiler::tiles
