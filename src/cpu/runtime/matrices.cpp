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

double element(const Bytes& bytes, Element type, unsigned index) {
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
          element(lanes[lane]->*operand, fragment.element, index);
  }
  return matrix;
}

Word encode(const Product& product, double sum) {
  if (product.d == Element::f64) return std::bit_cast<Word>(sum);
  if (product.d != Element::s32) return encode_float(static_cast<Format>(product.d), sum);
  return static_cast<std::int64_t>(product.mode == Product::Mode::saturating ? std::clamp(sum, -0x1p31, 0x1p31 - 1)
                                                                             : sum);
}

}  // namespace

/// The order and the rounding of the sums are unspecified, but for f64. Here they are made in doubles and rounded once.
void multiply(const Product& product, const WarpOperands& lanes) {
  const std::vector<double> a = gather(lanes, &MatrixOperands::a, product.left());
  const std::vector<double> b = gather(lanes, &MatrixOperands::b, product.right());
  const unsigned depth = product.left().columns;
  const Fragment result = product.result();
  const unsigned size = bits_of(product.d) / 8;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    for (unsigned index = 0; index < result.size(); ++index) {
      const double* const x = &a[result.row(index, lane) * depth];
      const double* const y = &b[result.column(index, lane) * depth];
      double sum = element(lanes[lane]->c, product.c, index);
      for (unsigned k = 0; k < depth; ++k) {
        sum = product.d == Element::f64                     ? std::fma(x[k], y[k], sum)
              : product.mode == Product::Mode::exclusive_or ? sum + (x[k] != y[k])
                                                            : sum + x[k] * y[k];
      }
      const Word bits = encode(product, sum);
      std::memcpy(&lanes[lane]->d[index * size], &bits, size);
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
