// The matrix instructions: mma, wmma, wgmma, ldmatrix and their kin.
#include "cpu/runtime/matrices.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::b32;
using Values = std::vector<Value>;

struct Shape {
  std::string_view name;
  std::uint8_t m, n;
  unsigned k;
};

Shape take_shape(Emitter& e) {
  static constexpr Shape shapes[] = {
      {"m8n8k4", 8, 8, 4},       {"m8n8k16", 8, 8, 16},     {"m8n8k32", 8, 8, 32},     {"m8n8k128", 8, 8, 128},
      {"m16n8k4", 16, 8, 4},     {"m16n8k8", 16, 8, 8},     {"m16n8k16", 16, 8, 16},   {"m16n8k32", 16, 8, 32},
      {"m16n8k64", 16, 8, 64},   {"m16n8k128", 16, 8, 128}, {"m16n8k256", 16, 8, 256}, {"m16n16k8", 16, 16, 8},
      {"m16n16k16", 16, 16, 16}, {"m32n8k16", 32, 8, 16},   {"m8n32k16", 8, 32, 16},
  };
  for (const Shape& shape : shapes) {
    if (e.take(shape.name)) return shape;
  }
  e.refuse("the shape");
}

/// In the order in which the instruction names them.
std::vector<Element> take_elements(Emitter& e) {
  static constexpr std::string_view names[] = {"f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2",
                                               "s32", "s8",   "s4",   "u8",  "u4",  "b1"};
  std::vector<Element> elements;
  for (const std::string_view modifier : e.instruction().modifiers) {
    const auto* found = std::ranges::find(names, modifier);
    if (found != std::end(names) && e.take(modifier)) elements.push_back(static_cast<Element>(found - names));
  }
  return elements;
}

void take_sync(Emitter& e) {
  e.require({"sync"});
  e.take("aligned");
}

Type register_type(const Fragment& fragment) { return fragment.element == Element::f64 ? ptx::b64 : b32; }

unsigned register_count(Emitter& e, const Fragment& fragment) {
  const unsigned bits = fragment.size() * bits_of(fragment.element);
  if (fragment.columns % (4 * fragment.run) != 0 || bits < 32 || bits > 8 * sizeof(MatrixOperands::Bytes))
    e.refuse("this shape for the type");
  return bits / register_type(fragment).width;
}

/// The registers of an operand. The factors of `wmma` in f16 always have eight, and so hold their elements repeatedly.
std::span<const Operand> registers(Emitter& e, std::size_t operand, const Fragment& fragment, bool is_factor) {
  const bool repeats = is_factor && fragment.element == Element::f16 && e.instruction().opcode == "wmma";
  const unsigned count = register_count(e, fragment);
  return e.elements(e.operand(operand), repeats ? 8 : count);
}

Value field(Emitter& e, std::size_t offset) { return e.offset(e.scratch(), offset); }

void hand_in(Emitter& e, std::size_t offset, std::span<const Operand> sources, Type type) {
  for (std::size_t i = 0; i < sources.size(); ++i)
    e.store(e.read(sources[i], type), field(e, offset + i * type.width / 8));
}

void take_out(Emitter& e, std::span<const Operand> destinations, Type type,
              std::size_t offset = offsetof(MatrixOperands, d)) {
  for (std::size_t i = 0; i < destinations.size(); ++i)
    e.write(destinations[i], e.load(integer(type.width), field(e, offset + i * type.width / 8)));
}

void operate(Emitter& e, WarpKind kind, Word selector = 0) {
  e.needs_fiber();
  e.service(i64, "warp", e.add_site(), {word(kind), word(~0U), e.scratch(), word(selector)});
}

bool suits(Element sum, Element factor) {
  if (factor >= Element::s32 || sum == Element::s32) return factor > Element::s32 && sum == Element::s32;
  if (factor == Element::f64 || sum == Element::f64) return factor == sum;
  return factor != Element::f32 && (sum == Element::f16 || sum == Element::f32);
}

void multiply(Emitter& e) {
  if (e.instruction().has("sp") || e.instruction().has("sp::ordered_metadata")) e.refuse();
  take_sync(e);
  const Shape shape = take_shape(e);
  std::vector<Element> types = take_elements(e);
  if (e.instruction().opcode == "wmma") {  // Its loads have undone the layouts.
    e.require({"row", "col"});
    e.require({"row", "col"});
    if (types.size() == 2) types.insert(types.begin() + 1, 2, Element::f16);
  } else {
    e.take("row");
    e.take("col");
  }
  if (types.size() != 4) e.fail("expected the types of D, A, B and C");
  Product product{shape.m, shape.n, static_cast<std::uint8_t>(shape.k / 4), types[1], types[2], types[3], types[0]};
  if (!suits(product.d, product.a) || !suits(product.c, product.b) || !suits(product.d, product.b))
    e.fail("the types do not go together");
  if (product.d == Element::f64) e.take("rn");
  if (product.d == Element::s32 && e.take("satfinite")) product.mode = Product::Mode::saturating;
  if (product.a == Element::b1 && e.take("popc") && e.require({"and", "xor"}) != 0)
    product.mode = Product::Mode::exclusive_or;

  const std::pair<std::size_t, Fragment> inputs[] = {{offsetof(MatrixOperands, a), product.left()},
                                                     {offsetof(MatrixOperands, b), product.right()},
                                                     {offsetof(MatrixOperands, c), product.addend()}};
  for (std::size_t i = 0; i < 3; ++i) {
    const auto& [offset, fragment] = inputs[i];
    hand_in(e, offset, registers(e, i + 1, fragment, i < 2), register_type(fragment));
  }
  operate(e, WarpKind::multiply, std::bit_cast<Word>(product));
  take_out(e, registers(e, 0, product.result(), false), register_type(product.result()));
}

/// The N of `.m64nNkK`.
unsigned take_columns(Emitter& e, unsigned depth) {
  constexpr std::string_view prefix = "m64n";
  for (const std::string_view modifier : e.instruction().modifiers) {
    unsigned n = 0;
    if (modifier.starts_with(prefix)) std::from_chars(modifier.begin() + prefix.size(), modifier.end(), n);
    if (n != 0 && n % 8 == 0 && n <= 256 && e.take(concat(prefix, n, 'k', depth))) return n;
  }
  e.fail("the shape does not suit the types");
}

/// Whether an immediate operand is `yes` rather than `no`.
bool take_choice(Emitter& e, std::size_t index, std::int64_t no, std::int64_t yes) {
  const Operand& operand = e.operand(index);
  const auto value = static_cast<std::int64_t>(operand.value);
  if (operand.kind != Operand::Kind::integer || (value != no && value != yes))
    e.fail(concat("expected ", no, " or ", yes));
  return value == yes;
}

void multiply_in_group(Emitter& e) {
  using Source = GroupProduct::Source;
  if (e.instruction().has("sp")) e.refuse();
  const std::vector<Element> types = take_elements(e);
  if (types.size() != 3) e.fail("expected the types of D, A and B");
  GroupProduct product{.a = types[1], .b = types[2], .d = types[0]};
  if (!suits(product.d, product.a) || !suits(product.d, product.b) || bits_of(product.a) != bits_of(product.b) ||
      product.d == Element::f64)
    e.fail("the types do not go together");
  product.eighth_n = take_columns(e, product.depth()) / 8;
  product.saturates = product.d == Element::s32 && e.take("satfinite");
  if (product.a == Element::b1 && e.take("popc")) e.require({"and"});
  if (product.d != Element::s32) product.negates = take_choice(e, 4, 1, -1) != take_choice(e, 5, 1, -1);
  const bool is_held = e.operand(1).kind == Operand::Kind::vector;
  const auto source = [&](std::size_t index) {
    return bits_of(product.a) == 16 && take_choice(e, index, 0, 1) ? Source::transposed : Source::shared;
  };
  product.left = is_held ? Source::registers : source(6);
  product.right = source(is_held ? 6 : 7);

  const std::span<const Operand> sums = e.elements(e.operand(0), product.result().size() * bits_of(product.d) / 32);
  const Value adds = e.read(3, ptx::pred);
  if (!adds.is_constant || adds.payload != 0) hand_in(e, offsetof(GroupOperands, d), sums, b32);
  e.store(e.resize(adds, 64), field(e, offsetof(GroupOperands, adds)));
  is_held ? hand_in(e, offsetof(GroupOperands, a), e.elements(e.operand(1), 4), b32)
          : e.store(e.read(1, ptx::b64), field(e, offsetof(GroupOperands, left)));
  e.store(e.read(2, ptx::b64), field(e, offsetof(GroupOperands, right)));
  e.needs_fiber();
  e.traits.has_descriptors = true;
  e.service(nothing, "multiply_in_group", e.add_site({.space = Space::shared, .alignment = 16}),
            {word(std::bit_cast<Word>(product)), e.scratch()});
  take_out(e, sums, b32, offsetof(GroupOperands, d));
}

void operate_in_group(Emitter& e) {
  enum { product, commit, wait };
  take_sync(e);
  const int operation = e.require({"mma_async", "commit_group", "wait_group", "fence"});
  if (operation == product) return multiply_in_group(e);
  e.needs_fiber();
  if (operation == commit) e.service(nothing, "commit_products", e.add_site());
  if (operation == wait) e.service(nothing, "await_products", e.add_site(), {e.read(0, b32)});
}

/// wmma.load and wmma.store. Each lane moves its own elements.
void transfer(Emitter& e, bool writes) {
  enum { a, b, accumulator };
  const int matrix = writes ? e.require({"d"}) + accumulator : e.require({"a", "b", "c"});
  take_sync(e);
  const bool along_runs = (e.require({"row", "col"}) != 0) == (matrix == b);
  const Shape shape = take_shape(e);
  const Space space = e.take_space();
  const std::vector<Element> types = take_elements(e);
  if (types.size() != 1) e.fail("expected one type");
  if (space != Space::generic && space != Space::global && space != Space::shared)
    e.fail("the state space has no matrices");
  const Fragment fragment = matrix == accumulator
                                ? Fragment::sum(types[0], shape.m, shape.n)
                                : Fragment::factor(types[0], matrix == a ? shape.m : shape.n, shape.k);
  const std::span<const Operand> held = registers(e, writes ? 1 : 0, fragment, matrix != accumulator);
  const unsigned bits = bits_of(fragment.element);
  if (bits < 8 && !along_runs) e.fail("the type does not allow this layout");

  const Operand& address = e.operand(writes ? 0 : 1);
  const Value start = e.host_pointer(address, space);
  const Value stride =
      e.operand_count() > 2 ? e.resize(e.read(2, b32), 64) : word(along_runs ? fragment.columns : fragment.rows);
  const Value lane = e.resize(lane_index(e), 64);
  const Value first_row = e.op("lshr", lane, 2);
  const Value first_column = e.op("mul", e.op("and", lane, 3), fragment.run);
  const Type type = register_type(fragment);
  const unsigned piece = along_runs ? type.width : bits;
  const auto locate = [&](unsigned index) {
    const Value row = e.op("add", first_row, fragment.row(index));
    const Value column = e.op("add", first_column, fragment.column(index));
    const Value rank = e.op("add", e.op("mul", along_runs ? row : column, stride), along_runs ? column : row);
    const Value host = e.offset(start, e.op("lshr", e.op("mul", rank, bits), 3));
    e.check(host, address.items[0], {.space = space, .size = piece / 8, .alignment = piece / 8, .writes = writes});
    return host;
  };

  operate(e, WarpKind::sync);
  Values loaded;
  for (unsigned i = 0; i < register_count(e, fragment); ++i) {
    const Value whole = writes ? e.read(held[i], type) : Value{};
    Values pieces;
    for (unsigned first_bit = 0; first_bit < type.width; first_bit += piece) {
      const Value host = locate((i * type.width + first_bit) / bits);
      writes ? e.store(e.extract(whole, first_bit, piece), host, plain_access)
             : pieces.push_back(e.load(integer(piece), host, plain_access));
    }
    if (!writes) loaded.push_back(e.pack(pieces));
  }
  for (std::size_t i = 0; i < held.size() && !writes; ++i) e.write(held[i], loaded[i % loaded.size()]);
  operate(e, WarpKind::sync);
}

/// ldmatrix and stmatrix. Each of the first lanes moves one row between memory and the warp.
void transfer_rows(Emitter& e) {
  using Kind = Rearrangement::Kind;
  const bool writes = e.instruction().opcode == "stmatrix";
  take_sync(e);
  if (!e.take("m8n8")) e.refuse("the shape");
  e.take_type("b16");
  const Rearrangement how{.kind = writes ? Kind::to_rows : Kind::from_rows,
                          .transposes = e.take("trans"),
                          .matrices = 1U << e.require({"x1", "x2", "x4"})};
  const std::span<const Operand> held = e.elements(e.operand(writes ? 1 : 0), how.matrices);
  const Site site{.space = e.take_space(), .size = 16, .alignment = 16, .writes = writes};
  if (site.space != Space::generic && site.space != Space::shared) e.fail("the state space has no matrices");

  if (writes) hand_in(e, offsetof(MatrixOperands, a), held, b32);
  writes ? operate(e, WarpKind::rearrange, std::bit_cast<Word>(how)) : operate(e, WarpKind::sync);
  e.rarely(e.icmp("ult", lane_index(e), 8 * how.matrices), [&] {
    const Value memory = e.access(e.operand(writes ? 0 : 1), site);
    const Value row = e.load(integer(128), writes ? field(e, offsetof(MatrixOperands, d)) : memory, plain_access);
    e.store(row, writes ? memory : field(e, offsetof(MatrixOperands, a)), plain_access);
  });
  writes ? operate(e, WarpKind::sync) : operate(e, WarpKind::rearrange, std::bit_cast<Word>(how));
  if (!writes) take_out(e, held, b32);
}

void transpose(Emitter& e) {
  take_sync(e);
  e.require({"m8n8"});
  e.require({"trans"});
  e.take_type("b16");
  hand_in(e, offsetof(MatrixOperands, a), e.elements(e.operand(1), 1), b32);
  operate(e, WarpKind::rearrange, std::bit_cast<Word>(Rearrangement{Rearrangement::Kind::in_place, true}));
  take_out(e, e.elements(e.operand(0), 1), b32);
}

constexpr Rule rules[] = {
    {"mma", multiply},
    {"wmma",
     [](Emitter& e) {
       const int operation = e.require({"mma", "load", "store"});
       operation == 0 ? multiply(e) : transfer(e, operation == 2);
     }},
    {"wgmma", operate_in_group},
    {"ldmatrix", transfer_rows},
    {"stmatrix", transfer_rows},
    {"movmatrix", transpose},
};

}  // namespace

static_assert(sizeof(MatrixOperands) <= scratch_bytes && sizeof(GroupOperands) <= scratch_bytes);

std::span<const Rule> matrix_rules() { return rules; }

}  // namespace cupola::cpu::translate
