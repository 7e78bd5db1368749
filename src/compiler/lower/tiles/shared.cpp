#include "compiler/lower/tiles/shared.hpp"

#include "compiler/analysis/tiles/exchanges.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "support/text.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// The bit that alone says whether an offset has the bit `step`, or `no_bit`.
int bit_for(const Placement& placement, Mask step) {
  const auto touches = [&](Mask term) { return (term & step) != 0; };
  const auto* found = llvm::find(placement.terms, step);
  if (found == placement.terms.end() || llvm::count_if(placement.terms, touches) != 1) return no_bit;
  return static_cast<int>(found - placement.terms.begin());
}

/// The register bits whose elements are neighbours, in that order, for at most so many bytes.
Bits neighbours(const Placement& placement, const Layout& layout, unsigned most) {
  Bits bits;
  for (Mask step = bytes_of(placement.element); step < most; step *= 2) {
    const int bit = bit_for(placement, step);
    if ((layout.registers() & mask_of(bit)) == 0) break;
    bits.push_back(bit);
  }
  return bits;
}

/// The registers that differ from an element's in `bits`, counted in the order of those.
SmallVector<unsigned> registers_from(Mask element, ArrayRef<int> bits, const Layout& layout) {
  SmallVector<unsigned> registers = {compress(element, layout.registers())};
  for (const int bit : bits) {
    const unsigned step = compress(mask_of(bit), layout.registers());
    for (std::size_t i = 0, count = registers.size(); i < count; ++i) registers.push_back(registers[i] | step);
  }
  return registers;
}

/// How `ldmatrix` and `stmatrix` see a layout: as matrices with 8 rows of 16 bytes, each of which gives a thread one
/// word.
struct Matrices {
  static std::optional<Matrices> of(const Placement& placement, const Layout& layout, ArrayRef<int> first = {}) {
    Bits order(first);
    llvm::append_range(order, bits_in(layout.registers() & ~mask_of(first)));
    const auto term = [&](unsigned lane) { return placement.offset_of(mask_of(layout.threads[lane])); };
    const auto is_step = [&](unsigned lane, Mask step) {
      return term(lane) == step && bit_for(placement, step) != no_bit;
    };
    const unsigned bytes = bytes_of(placement.element);
    Matrices matrices = {neighbours(placement, layout, 4), {term(2), term(3), term(4)}, false};
    if (bytes == 2 && is_step(2, 2) && is_step(3, 4) && is_step(4, 8) && layout.registers() != 0) {
      matrices = {{order[0]}, {placement.terms[order[0]], term(0), term(1)}, true};
    } else if (bytes << matrices.bits.size() != 4 || !is_step(0, 4) || !is_step(1, 8)) {
      return std::nullopt;
    }
    for (const int bit : order) {
      if (matrices.terms.size() == lane_bits || llvm::is_contained(matrices.bits, bit)) continue;
      matrices.bits.push_back(bit);
      matrices.terms.push_back(placement.terms[bit]);
    }
    matrices.terms.resize(lane_bits);
    for (unsigned bit = lane_bits; bit < layout.threads.size(); ++bit) matrices.terms.push_back(term(bit));
    return matrices;
  }

  /// The end of the instruction's name.
  std::string manner(std::size_t words) const {
    return concat("matrix.sync.aligned.m8n8.x", words, is_transposed ? ".trans" : "", ".shared.b16");
  }

  Bits bits;                ///< Those of the registers that one instruction fills.
  SmallVector<Mask> terms;  ///< For the row whose address a thread gives.
  bool is_transposed;
};

}  // namespace

Placement Placement::of(Emitter& emitter, Value buffer) {
  const auto type = cast<BufferType>(buffer.getType());
  Placement placement = {emitter.registers_of(buffer)[0], type.getElement(), strides_in(type)};
  // The pieces of 16 bytes in a row change places according to which line of 128 bytes it lies in.
  const Mask pieces = type.getSwizzle() == 0 ? 0 : type.getSwizzle() - wide_access;
  for (Mask& term : placement.terms) term ^= term >> 3 & pieces;
  return placement;
}

Mask Placement::offset_of(Mask element) const {
  Mask offset = 0;
  for (const int bit : bits_in(element)) offset ^= terms[bit];
  return offset;
}

Placement Placement::part(Mask bits, Mask at) const {
  Placement part = *this;
  part.fixed ^= offset_of(at);
  part.terms = llvm::map_to_vector(bits_in(mask_of(0, terms.size()) & ~bits), [&](int bit) { return terms[bit]; });
  return part;
}

SharedAddresses::SharedAddresses(Emitter& emitter, const Placement& placement, ArrayRef<Mask> terms)
    : emitter_(emitter), placement_(placement), own_(emitter.map_thread(terms)), varying_(placement.moves) {
  for (const Mask term : terms) varying_ |= term;
  if (placement.moved) own_ = emitter.bit_xor(own_, placement.moved);
}

SharedAddresses::SharedAddresses(Emitter& emitter, const Placement& placement, const Layout& layout)
    : SharedAddresses(emitter, placement,
                      llvm::map_to_vector(layout.threads, [&](int bit) { return placement.offset_of(mask_of(bit)); })) {
}

std::string SharedAddresses::of(Mask element, Assembly& assembly) {
  const Mask offset = placement_.offset_of(element) ^ placement_.fixed;
  Value& sum = sums_[offset & varying_];
  if (!sum) sum = emitter_.add(emitter_.bit_xor(own_, emitter_.small(offset & varying_)), placement_.start);
  return concat('[', assembly.input(sum), '+', offset & ~varying_, ']');
}

void write_tile(Emitter& emitter, const Placement& placement, const Layout& layout, ValueRange registers, Mask silent) {
  const bool has_matrices = emitter.tiling.sm >= 90 && (silent & mask_of(0, lane_bits)) == 0;
  const auto matrices = has_matrices ? Matrices::of(placement, layout) : std::nullopt;
  const Bits vector = matrices ? matrices->bits : neighbours(placement, layout, wide_access);
  auto addresses =
      matrices ? SharedAddresses(emitter, placement, matrices->terms) : SharedAddresses(emitter, placement, layout);
  const Value speaks = emitter.is_first(silent);
  for (const Mask element : numbers_in(layout.registers() & ~mask_of(vector))) {
    const auto values =
        llvm::map_to_vector(registers_from(element, vector, layout), [&](unsigned each) { return registers[each]; });
    Assembly assembly;
    const Registers words = emitter.pack(values);
    std::string text = concat(
        assembly.guard(speaks), "st",
        matrices ? matrices->manner(words.size()) : ".shared" + emitter.width_of(placement.element, values.size()),
        ' ');
    text += addresses.of(element, assembly);
    const std::string data = assembly.inputs(words);
    emitter.run(assembly, concat(text, ", ", matrices && words.size() == 1 ? concat('{', data, '}') : data, ';'));
  }
}

Registers read_tile(Emitter& emitter, const Placement& placement, const Layout& layout, ArrayRef<int> first) {
  const auto matrices = emitter.tiling.sm >= 75 ? Matrices::of(placement, layout, first) : std::nullopt;
  const Bits vector = matrices ? matrices->bits : neighbours(placement, layout, wide_access);
  auto addresses =
      matrices ? SharedAddresses(emitter, placement, matrices->terms) : SharedAddresses(emitter, placement, layout);
  const unsigned count = 1U << vector.size();
  const Type word = emitter.word_for(placement.element, count);
  const unsigned words = llvm::divideCeil(count * bytes_of(placement.element), bytes_of(word));
  const std::string instruction =
      matrices ? "ld" + matrices->manner(words) : concat("ld.shared", emitter.width_of(placement.element, count));

  Registers registers(1U << std::popcount(layout.registers()));
  for (const Mask element : numbers_in(layout.registers() & ~mask_of(vector))) {
    Assembly assembly;
    const std::string results = assembly.outputs(word, words);
    const std::string text = concat(instruction, ' ', matrices && words == 1 ? concat('{', results, '}') : results,
                                    ", ", addresses.of(element, assembly), ';');
    const Registers values = emitter.unpack(emitter.run(assembly, text), placement.element, count);
    for (const auto [index, value] : llvm::zip(registers_from(element, vector, layout), values))
      registers[index] = value;
  }
  return registers;
}

void exchange_tiles(Emitter& emitter, Operation* op, MutableArrayRef<Registers> tiles) {
  const auto exchange = Exchange::of(op);
  if (!exchange) return;
  const Layout &from = exchange->from, &to = exchange->to;
  Value start = emitter.shared_memory(mark_of(op, offset_mark));
  if (exchange->is_within_warps)
    start = emitter.add(emitter.mul(emitter.warp, emitter.small(exchange->part_size())), start);
  SmallVector<Placement> placements;
  for (const Type element : exchange->elements) {
    const auto terms =
        llvm::map_to_vector(exchange->positions, [&](Mask position) { return position * bytes_of(element); });
    placements.push_back(Placement{start, element, terms}.part(exchange->rounds, 0));
    start = emitter.add(start, emitter.small(exchange->size_for(element)));
  }
  const auto wait = [&] { exchange->is_within_warps ? emitter.run("bar.warp.sync -1;") : emitter.barrier(); };
  const Mask silent = from.copies() & (exchange->is_within_warps ? mask_of(0, lane_bits) : ~Mask{0});
  const auto in_round = [&](const Layout& layout, Mask round) {
    return registers_from(round, bits_in(layout.registers() & ~exchange->rounds), layout);
  };

  SmallVector<Registers> results(tiles.size(), Registers(1U << std::popcount(to.registers())));
  for (const Mask round : numbers_in(exchange->rounds)) {
    if (round != 0 || exchange->is_within_warps) wait();
    for (const auto [placement, tile] : llvm::zip(placements, tiles)) {
      const auto values = llvm::map_to_vector(in_round(from, round), [&](unsigned each) { return tile[each]; });
      write_tile(emitter, placement, from.without(exchange->rounds), values, silent);
    }
    wait();
    for (auto [placement, result] : llvm::zip(placements, results)) {
      const Registers values = read_tile(emitter, placement, to.without(exchange->rounds));
      for (const auto [index, value] : llvm::zip(in_round(to, round), values)) result[index] = value;
    }
  }
  llvm::move(results, tiles.begin());
}

}  // namespace cupola::compiler::tile
