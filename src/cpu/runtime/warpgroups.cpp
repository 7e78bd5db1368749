#include "cpu/runtime/warpgroups.hpp"

#include <cstring>
#include <numeric>

#include "cpu/runtime/access.hpp"
#include "cpu/runtime/races.hpp"
#include "cpu/runtime/report.hpp"
#include "cpu/runtime/worker.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

constexpr unsigned warps_in_group = group_size / warp_size;
constexpr Word piece_bytes = 16;
/// Of a kernel that never waits for its products, older factors are not looked at again.
constexpr std::size_t most_in_use = 256;

/// Where a matrix lies in shared memory.
class Descriptor {
 public:
  Descriptor(const Block& block, Word bits)
      : start_(address_of(block.shared) + block.shared_origin + ((field(bits) - block.shared_origin) & reach)),
        leading_(field(bits >> 16)),
        stride_(field(bits >> 32)),
        phase_(bits >> 49 & 7),
        row_(bits >> 62 == 0 ? piece_bytes : 256 >> (bits >> 62)) {}

  /// Of a matrix whose pieces run along K: the first or the second one of a row.
  Word along_depth(Word row, Word piece) const {
    return swizzled(row % 8 * row_ + row / 8 * stride_ + piece * (row_ == piece_bytes ? leading_ : piece_bytes));
  }

  /// Of one whose pieces run along M or N: a piece of those at this K.
  Word across_depth(Word k, Word piece) const {
    if (row_ == piece_bytes) return swizzled(k % 8 * row_ + k / 8 * leading_ + piece * stride_);
    const Word across = piece * piece_bytes;
    return swizzled(k % 8 * row_ + k / 8 * stride_ + across % row_ + across / row_ * leading_);
  }

 private:
  static constexpr Word reach = 0x3ffff;
  static Word field(Word bits) { return bits << 4 & reach; }

  Word swizzled(Word offset) const {
    const Word address = start_ + offset;
    return address ^ (((address >> 7) - phase_) * piece_bytes & (row_ - 1));
  }

  const Word start_, leading_, stride_, phase_;
  const Word row_;  ///< The bytes within which pieces are exchanged.
};

Warpgroups& warpgroups_of(ThreadState* state) { return *thread_of(state).block->cluster().warpgroups; }

}  // namespace

Warpgroups::Group& Warpgroups::group_of(const Thread& thread) {
  return groups_[thread.block->number(thread) - thread.index % group_size];
}

Thread* Warpgroups::gather(Thread& thread) {
  Group& group = group_of(thread);
  if (++group.arrived < group_size) return thread.block->suspend(thread), nullptr;
  group.arrived = 0;
  Thread* const threads = &thread - thread.index % group_size;
  for (const Thread& other : std::span(threads, group_size)) {
    if (other.site == thread.site) continue;
    throw fault_at(thread, thread.site, Fault::Kind::barrier,
                   "the threads of a warpgroup wait at different matrix instructions",
                   concat("while ", describe_thread(other), " waits", describe_place(other, other.site)));
  }
  return threads;
}

void Warpgroups::release(Thread& last) {
  const unsigned first = last.warp() / warps_in_group * warps_in_group;
  for (unsigned warp = first; warp < first + warps_in_group; ++warp) last.block->wake(warp, ~Lanes{0});
  last.block->suspend(last);
}

/// The pieces come row after row, or for a transposed matrix column after column.
Warpgroups::Factor Warpgroups::read(const Thread* threads, Word descriptor, GroupProduct::Source source, unsigned rows,
                                    bool is_left) {
  const Descriptor matrix(*threads->block, descriptor);
  const unsigned count = rows * group_depth_bits / 8 / piece_bytes;
  Factor factor{.pieces = std::vector<Piece>(count), .site = threads->site};
  factor.places.reserve(count);
  for (unsigned i = 0; i < count; ++i) {
    const bool is_transposed = source == GroupProduct::Source::transposed;
    const unsigned row = is_transposed ? i % (rows / 8) * 8 : i / 2;
    const Word address = is_transposed ? matrix.across_depth(i / (rows / 8), row / 8) : matrix.along_depth(row, i % 2);
    const unsigned warp = is_left ? row / (group_rows / warps_in_group) : 0;
    check_range(threads[warp * warp_size], factor.site, address, piece_bytes);
    factor.places.push_back({address, warp});
    std::memcpy(&factor.pieces[i], reinterpret_cast<const void*>(address), piece_bytes);
  }
  return factor;
}

void Warpgroups::multiply(Thread& thread, const GroupProduct& product, GroupOperands& operands) {
  thread.value = address_of(&operands);
  const Thread* const threads = gather(thread);
  if (!threads) return;
  const bool is_held = product.left == GroupProduct::Source::registers;
  std::array<GroupOperands*, group_size> all{};
  for (unsigned i = 0; i < group_size; ++i) {
    all[i] = reinterpret_cast<GroupOperands*>(threads[i].value);
    if (!thread.block->checked() || (all[i]->right == operands.right && (is_held || all[i]->left == operands.left)))
      continue;
    throw fault_at(threads[i], thread.site, Fault::Kind::illegal_instruction,
                   "the threads of a warpgroup give different matrix descriptors");
  }
  Factor factors[] = {is_held ? Factor{} : read(threads, operands.left, product.left, group_rows, true),
                      read(threads, operands.right, product.right, product.columns(), false)};
  const auto bytes = [](const Factor& factor) { return std::as_bytes(std::span(factor.pieces)).data(); };
  cpu::multiply(product, bytes(factors[0]), bytes(factors[1]), all);
  Group& group = group_of(thread);
  for (Factor& factor : factors) {
    factor.commits = group.commits;
    if (thread.block->checked()) group.in_use.push_back(std::move(factor));
    if (group.in_use.size() > most_in_use) group.in_use.pop_front();
  }
  release(thread);
}

void Warpgroups::commit(const Thread& thread) {
  if (thread.index % group_size == 0) ++group_of(thread).commits;
}

void Warpgroups::check_unchanged(const Thread* threads, const Factor& factor) {
  RaceDetector* const races = threads->block->cluster().races.get();
  for (std::size_t i = 0; i < factor.places.size(); ++i) {
    const auto [address, warp] = factor.places[i];
    const Thread& reader = threads[warp * warp_size];
    if (races) races->check(reader, factor.site, {address, piece_bytes}, nullptr);
    if (std::memcmp(&factor.pieces[i], reinterpret_cast<const void*>(address), piece_bytes) == 0) continue;
    throw fault_at(reader, factor.site, Fault::Kind::race,
                   concat("a factor of a running wgmma was overwritten, ", describe_address(*reader.block, address)),
                   concat("the product is awaited only", describe_place(reader, reader.site)));
  }
}

void Warpgroups::await(Thread& thread, Word pending) {
  const Thread* const threads = gather(thread);
  if (!threads) return;
  Group& group = group_of(thread);
  Cluster& cluster = thread.block->cluster();
  const auto is_due = [&] { return !group.in_use.empty() && group.in_use.front().commits + pending < group.commits; };
  // Whoever has been told too early that the factors are free gets a whole turn to overwrite them.
  for (int round = 0; round < 2 && is_due(); ++round) {
    cluster.worker->progressed = true;
    thread.block->spin(thread);
  }
  for (; is_due(); group.in_use.pop_front()) check_unchanged(threads, group.in_use.front());
  if (cluster.clocks) {  // One thread may free the factors for all.
    std::array<unsigned, group_size> numbers{};
    std::iota(numbers.begin(), numbers.end(), thread.block->number(*threads));
    cluster.clocks->meet(numbers);
  }
  release(thread);
}

void abi::multiply_in_group(ThreadState* state, Word site, Word product, Word operands) {
  thread_of(state).site = site;
  warpgroups_of(state).multiply(thread_of(state), std::bit_cast<GroupProduct>(product),
                                *reinterpret_cast<GroupOperands*>(operands));
}

void abi::commit_products(ThreadState* state, Word) { warpgroups_of(state).commit(thread_of(state)); }

void abi::await_products(ThreadState* state, Word site, Word pending) {
  thread_of(state).site = site;
  warpgroups_of(state).await(thread_of(state), pending);
}

}  // namespace cupola::cpu
