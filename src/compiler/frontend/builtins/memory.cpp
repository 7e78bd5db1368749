// Shared, local and constant arrays, and loads and stores with cache hints or of whole vectors.
#include <algorithm>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/carving.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/vectors.hpp"
#include "compiler/ptx/architectures.hpp"

namespace cupola::compiler {
namespace {

constexpr std::int64_t max_static_bytes = std::int64_t{1} << 30;
constexpr std::int64_t constant_memory_bytes = 65536;
constexpr std::int64_t largest_shared_memory = 232448;  // Of one block, on any GPU.

struct Layout {
  ArrayView array;
  std::int64_t bytes, alignment;
};

std::int64_t requested_alignment(Scope& e, const Value& value) {
  if (value.is(Kind::none)) return 1;
  const std::int64_t alignment = constant_integer(e, value, "the alignment");
  if (alignment <= 0 || !std::has_single_bit(static_cast<std::uint64_t>(alignment)) || alignment > 65536) {
    fail("the alignment must be a positive power of 2, not ", alignment);
  }
  return alignment;
}

Layout static_layout(Call& c) {
  const Type element = as_dtype(c.e, c[1]);
  Layout layout{ArrayView(zero(Repr::ptr), element, as_indices(c.e, c[0], "an extent")), size_of(element)};
  for (const Reg& extent : layout.array.shape) {
    if (!extent.known()) fail_not_constant(concat("the shape of ", c.name, "()"));
    if (extent.bits < 0) fail("an array cannot have the extent ", extent.bits);
    if (__builtin_mul_overflow(layout.bytes, extent.bits, &layout.bytes) || layout.bytes > max_static_bytes) {
      fail(c.name, "() cannot hold more than ", max_static_bytes, " bytes");
    }
  }
  // Complex numbers and vectors are aligned as a whole, so that they move in one access.
  const auto whole = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size_of(element))));
  layout.alignment = std::max(requested_alignment(c.e, c.has(2) ? c[2] : c[3]), std::clamp<std::int64_t>(whole, 1, 16));
  return layout;
}

void check_shared_total(const Module& module) {
  const bool ours = module.lowered.convention == Convention::launch;
  const std::int64_t total = module.bytes_in(Space::shared), limit = ours ? largest_shared_memory : static_shared_limit;
  if (total <= limit) return;
  fail("the kernel's shared arrays take ", total, " bytes, but ",
       ours ? "no GPU gives a block more than " : "code for another launcher may have only ", limit);
}

/// What the launch gave, less what the arrays of fixed shape take of it.
Reg dynamic_bytes(Scope& e) {
  const Reg given = e.intrinsic("nvvm.read.ptx.sreg.dynamic_smem_size", {Repr::i32}, {})[0];
  return e.sub(e.resize(given, Repr::i64, false), i64(e.module.moved_shared.bytes));
}

void require_one_use_of_dynamic_memory(const Module& module) {
  if (!module.carves() || !module.takes_all_dynamic_memory) return;
  fail(
      "a shared array of shape 0 is all the dynamic shared memory, and would overlap those whose shape is no constant; "
      "give each its own shape");
}

Value carved_array(Call& c, Regs shape) {
  Scope& e = c.e;
  const MovedShared& moved = e.module.moved_shared;
  ArrayView array(zero(Repr::ptr), as_dtype(e, c[1]), std::move(shape));
  const std::int64_t alignment = std::max(requested_alignment(e, c.has(2) ? c[2] : c[3]), alignment_of(array.element));
  const Reg start = carve(e, array.shape, size_of(array.element), alignment, dynamic_bytes(e));
  const Reg all = address_of(e.module.shared_memory({}, 0, std::max<std::int64_t>({alignment, moved.alignment, 16})));
  if (!e.muted) e.module.use_global(all.bits);
  array.data = e.offset(all, e.add(start, i64(moved.bytes)));
  require_one_use_of_dynamic_memory(e.module);
  return array.value();
}

Value shared_array(Call& c) {
  Scope& e = c.e;
  if (Regs shape = as_indices(e, c[0], "an extent"); !std::ranges::all_of(shape, &Reg::known)) {
    return carved_array(c, std::move(shape));
  }
  const MovedShared& moved = e.module.moved_shared;
  auto [array, bytes, alignment] = static_layout(c);
  if (bytes == 0 && array.rank() == 1) {
    array.shape[0] = e.div(dynamic_bytes(e), i64(std::max<std::int64_t>(size_of(array.element), 1)), false);
    e.module.takes_all_dynamic_memory |= !e.muted;
    require_one_use_of_dynamic_memory(e.module);
  }
  const bool dynamic = bytes == 0 || moved.bytes != 0;
  if (dynamic) alignment = std::max<std::int64_t>({alignment, moved.alignment, 16});
  array.data = address_of(e.module.shared_memory(e.shared_site(), dynamic ? 0 : bytes, alignment));
  if (!e.muted) e.module.use_global(array.data.bits);
  if (!e.muted && !dynamic && e.options.lineinfo)  // Only for its line, which the CPU device's reports give.
    e.statement({concat("llvm.mlir.addressof @", e.module.use_global(array.data.bits), " : !llvm.ptr<3>")});
  if (moved.bytes != 0) array.data = e.offset(array.data, i64(moved.offset(e.shared_site(), bytes)));
  check_shared_total(e.module);
  return array.value();
}

Value local_array(Call& c) {
  auto [array, bytes, alignment] = static_layout(c);
  array.data = c.e.local_memory(bytes, alignment);
  return array.value();
}

Value local_array_from(Call& c) {
  return array_from_tuple(c.e, tuple_value(items_of(c.e, c[0])), as_dtype(c.e, c[1])).value();
}

Value constant_array(Call& c) {
  if (!c[0].is(Kind::array) || c[0].reg().form != Reg::Form::global) {
    c.refuse("it takes a NumPy array that is a global or captured variable");
  }
  const Global original = c.e.module.global(c[0].reg().bits);
  if (original.space == Space::shared) c.refuse("shared memory is not constant");
  ArrayView array(c[0]);
  array.data = address_of(c.e.module.constant_data(original.data, Space::constant));
  if (!c.e.muted) c.e.module.use_global(array.data.bits);
  if (const std::int64_t total = c.e.module.bytes_in(Space::constant); total > constant_memory_bytes) {
    fail("constant memory holds ", constant_memory_bytes, " bytes, but the kernel's arrays there take ", total,
         "; index the global array directly");
  }
  return array.value();
}

/// How inline PTX names a scalar's bits. A byte travels in a 16-bit register.
struct Carrier {
  explicit Carrier(Repr part) : bits(std::max(bit_width(part), 8U)), repr(integer_repr(std::max(bits, 16U))) {}
  const char* constraint() const { return bits <= 16 ? "h" : bits == 32 ? "r" : "l"; }

  unsigned bits;
  Repr repr;
};

Place hinted_place(Call& c) {
  const Place place = locate(c.e, c[0], c[1]);
  if (!place.type.is_number() || !place.array.aligned) c.refuse("it takes an aligned array of numbers");
  if (c[0].reg().form == Reg::Form::global && c.e.module.global(c[0].reg().bits).space != Space::global) {
    c.refuse("cache hints apply to global memory only");
  }
  return place;
}

Value hinted_load(Call& c) {
  Scope& e = c.e;
  const Place place = hinted_place(c);
  const Repr part = place.type.repr();
  const Carrier carrier(part);
  Value value{place.type};
  for (std::int64_t i = 0; i < std::ssize(place.type->parts); ++i) {
    const Reg address = e.address_in(Space::global, place.part(i * carrier.bits / 8, place.type).address(e));
    const Reg raw = e.assembly(concat("ld.global.", c.details.target, ".b", carrier.bits, " $0, [$1];"),
                               concat("=", carrier.constraint(), ",l"), {carrier.repr}, {address})[0];
    value.parts.push_back(e.reinterpret(e.resize(raw, integer_repr(bit_width(part)), false), part));
  }
  return value;
}

Value hinted_store(Call& c) {
  Scope& e = c.e;
  const Place place = hinted_place(c);
  require_writable(place);
  const Carrier carrier(place.type.repr());
  std::int64_t index = 0;
  for (const Reg& part : convert(e, c[2], place.type).parts) {
    const Reg address = e.address_in(Space::global, place.part(index++ * carrier.bits / 8, place.type).address(e));
    const Reg raw = e.resize(e.reinterpret(part, integer_repr(bit_width(part.repr))), carrier.repr, false);
    e.assembly(concat("st.global.", c.details.target, ".b", carrier.bits, " [$0], $1;"),
               concat("l,", carrier.constraint()), {}, {address, raw});
  }
  return {};
}

/// The array of a wide access. One index into several axes counts through all the items.
Value lane_array(Call& c) {
  if (!c[0].is(Kind::array) || c[0].type.rank() == 0 || !c[0].type.element().is_ordered())
    c.refuse("it takes an array of real numbers");
  if (c[0].type.rank() == 1 || c[1].is(Kind::tuple)) return c[0];
  ArrayView flat(c[0]);
  if (flat.layout != 'C') c.refuse("give an index for each axis, unless the array is C-contiguous");
  flat.shape = {flat.size(c.e)};
  return flat.value();
}

/// Calls `visit(pointer, alignment)` for a block of that shape along the last axes, row after row. The promised
/// alignment of the first item lets the backend join the accesses.
void for_each_lane(Call& c, const std::vector<std::int64_t>& shape, Callback<void(Reg, std::int64_t)> visit) {
  Scope& e = c.e;
  const Value whole = lane_array(c);
  const ArrayView array(whole);
  if (shape.empty() || shape.size() > std::min(array.rank(), 2U))
    c.refuse("a vector has one axis or two, and no more than it has indices");
  const std::int64_t columns = shape.back(), rows = shape.size() == 2 ? shape[0] : 1;
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > 256 || rows * columns > 256)
    fail("a vector has 1 to 256 elements, not ", join(shape, " x "));
  const Place first = locate(e, whole, c[1]);
  const std::int64_t size = size_of(first.type), promised = requested_alignment(e, c[3]);
  const Values indices = c[1].is(Kind::tuple) ? c[1].members() : Values{c[1]};
  for (unsigned back = 1; e.options.boundscheck && back <= shape.size(); ++back) {
    const unsigned axis = array.rank() - back;
    const Reg start = wrap_index(e, indices.end()[-static_cast<int>(back)], array.shape[axis], axis);
    wrap_index(e, index_value(e.add(start, i64(shape[shape.size() - back] - 1))), array.shape[axis], axis);
  }
  const Reg corner = first.address(e);
  const Regs strides = array.strided(e).strides;
  const Reg stride = strides.back();
  for (std::int64_t row = 0; row < rows; ++row) {
    const Reg start = row == 0 ? corner : e.offset(corner, e.mul(strides.end()[-2], i64(row)));
    for (std::int64_t i = 0; i < columns; ++i) {
      const std::int64_t reach = promised | (row == 0 ? 0 : size) | (stride.is(size) ? i * size : i == 0 ? 0 : size);
      visit(e.offset(start, e.mul(stride, i64(i))), first.array.aligned ? std::max(size, reach & -reach) : 1);
    }
  }
}

Value load_vector(Call& c) {
  std::vector<std::int64_t> shape;
  for (const Reg& extent : as_indices(c.e, c[2], "the shape of a vector"))
    shape.push_back(constant_integer(c.e, index_value(extent), "the shape of a vector"));
  Regs parts;
  for_each_lane(c, shape, [&](Reg pointer, std::int64_t alignment) {
    parts.push_back(c.e.load(pointer, c[0].type.element().repr(), alignment));
  });
  return {vector_type(c[0].type.element(), std::ssize(parts), shape.size() == 2 ? shape[0] : 0), parts};
}

Value store_vector(Call& c) {
  const bool is_vector = c[2].is(Kind::vector);
  const Values items = is_vector ? lanes_of(c[2]) : items_of(c.e, c[2]);
  require_writable(locate(c.e, lane_array(c), c[1]));
  std::size_t next = 0;
  for_each_lane(c, is_vector ? vector_shape(c[2].type) : std::vector<std::int64_t>{std::ssize(items)},
                [&](Reg pointer, std::int64_t alignment) {
                  c.e.store(pointer, convert(c.e, items[next++], c[0].type.element()).reg(), alignment);
                });
  return {};
}

constexpr Builtin table[] = {
    {"cuda.shared.array", "shape dtype alignment? alignas?", shared_array},
    {"cuda.local.array", "shape dtype alignment? alignas?", local_array},
    {"cuda.local_array_from", "iterable dtype", local_array_from},
    {"cuda.const.array_like", "ndarray", constant_array},
    {"cuda.ldca", "array i", hinted_load, {.target = "ca"}},
    {"cuda.ldcg", "array i", hinted_load, {.target = "cg"}},
    {"cuda.ldcs", "array i", hinted_load, {.target = "cs"}},
    {"cuda.ldlu", "array i", hinted_load, {.target = "lu"}},
    {"cuda.ldcv", "array i", hinted_load, {.target = "cv"}},
    {"cuda.stcg", "array i value", hinted_store, {.target = "cg"}},
    {"cuda.stcs", "array i value", hinted_store, {.target = "cs"}},
    {"cuda.stwb", "array i value", hinted_store, {.target = "wb"}},
    {"cuda.stwt", "array i value", hinted_store, {.target = "wt"}},
    {"cuda.vector.load", "array indices shape alignment?", load_vector},
    {"cuda.vector.store", "array index vector alignment?", store_vector},
};

}  // namespace

constexpr std::span<const Builtin> memory_builtins = table;

}  // namespace cupola::compiler
