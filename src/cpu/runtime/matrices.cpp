#include "cpu/runtime/matrices.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "cpu/runtime/numeric.hpp"

namespace cupola::cpu {
namespace {

using Bytes = MatrixOperands::Bytes;

double element(const std::byte* bytes, Element type, unsigned index) {
  if (float single = 0; type == Element::f32) return std::memcpy(&single, bytes + 4 * index, sizeof single), single;
  const unsigned width = bits_of(type);
  Word word = 0;
  std::memcpy(&word, &bytes[index * width / 64 * 8], sizeof word);
  const Word high = word >> index * width % 64 << (64 - width);
  const Word bits = high >> (64 - width);
  if (type >= Element::u8) return static_cast<double>(bits);
  if (type >= Element::s32) return static_cast<double>(static_cast<std::int64_t>(high) >> (64 - width));
  constexpr Word beyond_tf32 = 0x1fff;
  return decode_float(static_cast<Format>(type), type == Element::tf32 ? bits & ~beyond_tf32 : bits);
}

/// Row after row.
std::vector<double> gather(const WarpOperands& lanes, Bytes MatrixOperands::* operand, const Fragment& fragment) {
  std::vector<double> matrix(std::size_t{fragment.rows} * fragment.columns);
  for (unsigned index = 0; index < fragment.size(); ++index) {
    double* const tile = &matrix[fragment.row(index) * fragment.columns + fragment.column(index)];
    for (unsigned lane = 0; lane < warp_size; ++lane)
      tile[lane / 4 * fragment.columns + lane % 4 * fragment.run] =
          element((lanes[lane]->*operand).data(), fragment.element, index);
  }
  return matrix;
}

void set_element(std::byte* bytes, Element type, unsigned index, double sum, bool saturates) {
  const auto store = [&](auto value) { std::memcpy(bytes + index * sizeof value, &value, sizeof value); };
  if (type == Element::f64) return store(sum);
  if (type == Element::f16) return store(static_cast<std::uint16_t>(encode_float(Format::f16, sum)));
  if (type == Element::f32)
    return std::isnan(sum) ? store(static_cast<std::uint32_t>(encode_float(Format::f32, sum)))
                           : store(static_cast<float>(sum));
  store(static_cast<std::uint32_t>(static_cast<std::int64_t>(saturates ? std::clamp(sum, -0x1p31, 0x1p31 - 1) : sum)));
}

/// A factor of a warpgroup, with all of its `rows` for each K in turn.
std::vector<double> decode(const std::byte* bytes, Element type, GroupProduct::Source source, unsigned rows) {
  const unsigned depth = group_depth_bits / bits_of(type);
  std::vector<double> matrix(std::size_t{depth} * rows);
  for (unsigned k = 0; k < depth && source != GroupProduct::Source::registers; ++k) {
    for (unsigned row = 0; row < rows; ++row) {
      const unsigned index = source == GroupProduct::Source::transposed ? k * rows + row : row * depth + k;
      matrix[k * rows + row] = element(bytes, type, index);
    }
  }
  return matrix;
}

}  // namespace

/// The order and the rounding of the sums are unspecified, but for f64. Here they are made in doubles and rounded once.
void multiply(const Product& product, const WarpOperands& lanes) {
  const std::vector<double> a = gather(lanes, &MatrixOperands::a, product.left());
  const std::vector<double> b = gather(lanes, &MatrixOperands::b, product.right());
  const unsigned depth = product.left().columns;
  const Fragment result = product.result();
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    for (unsigned index = 0; index < result.size(); ++index) {
      const double* const x = &a[result.row(index, lane) * depth];
      const double* const y = &b[result.column(index, lane) * depth];
      double sum = element(lanes[lane]->c.data(), product.c, index);
      for (unsigned k = 0; k < depth; ++k) {
        sum = product.d == Element::f64                     ? std::fma(x[k], y[k], sum)
              : product.mode == Product::Mode::exclusive_or ? sum + (x[k] != y[k])
                                                            : sum + x[k] * y[k];
      }
      set_element(lanes[lane]->d.data(), product.d, index, sum, product.mode == Product::Mode::saturating);
    }
  }
}

void multiply(const GroupProduct& product, const std::byte* left, const std::byte* right,
              const std::array<GroupOperands*, group_size>& threads) {
  const unsigned columns = product.columns();
  std::vector<double> a = decode(left, product.a, product.left, group_rows);
  const std::vector<double> b = decode(right, product.b, product.right, columns);
  const Fragment held = product.held();
  for (unsigned thread = 0; thread < group_size && product.left == GroupProduct::Source::registers; ++thread) {
    const unsigned lane = thread % warp_size;
    for (unsigned index = 0; index < held.size(); ++index) {
      a[held.column(index, lane) * group_rows + thread / warp_size * held.rows + held.row(index, lane)] =
          element(threads[thread]->a.data(), product.a, index);
    }
  }
  // Eight columns of a row at a time: four neighbouring threads hold two each.
  for (unsigned row = 0; row < group_rows; ++row) {
    GroupOperands* const* const owners = &threads[row / 16 * warp_size + row % 8 * 4];
    for (unsigned column = 0; column < columns; column += 8) {
      std::array<double, 8> sums{};
      for (unsigned k = 0; k < held.columns; ++k) {
        const double x = a[k * group_rows + row];
        const double* const y = &b[k * columns + column];
        for (unsigned i = 0; i < 8; ++i) sums[i] += x * y[i];
      }
      for (unsigned i = 0; i < 8; ++i) {
        GroupOperands& owner = *owners[i / 2];
        const unsigned index = column / 2 + row / 8 % 2 * 2 + i % 2;
        const double before = owner.adds != 0 ? element(owner.d.data(), product.d, index) : 0;
        set_element(owner.d.data(), product.d, index, before + (product.negates ? -sums[i] : sums[i]),
                    product.saturates);
      }
    }
  }
}

void rearrange(const Rearrangement& rearrangement, const WarpOperands& lanes) {
  struct Place {
    unsigned lane;
    unsigned index;
  };
  const auto place = [](bool in_rows, unsigned matrix, unsigned row, unsigned column) {
    return in_rows ? Place{8 * matrix + row, column} : Place{4 * row + column / 2, 2 * matrix + column % 2};
  };
  using enum Rearrangement::Kind;
  for (unsigned i = 0; i < 64 * rearrangement.matrices; ++i) {
    const unsigned row = i / 8 % 8;
    const unsigned column = i % 8;
    const Place from = place(rearrangement.kind == from_rows, i / 64, row, column);
    const Place to = rearrangement.transposes
                         ? place(rearrangement.kind == to_rows, i / 64, /*row=*/column, /*column=*/row)
                         : place(rearrangement.kind == to_rows, i / 64, row, column);
    std::memcpy(&lanes[to.lane]->d[2 * to.index], &lanes[from.lane]->a[2 * from.index], 2);
  }
}

}  // namespace cupola::cpu
