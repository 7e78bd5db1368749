// What translated code and the runtime share: the state that the code reads, and the functions that it calls.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "cpu/engine.hpp"

namespace cupola::cpu {

using Word = std::uint64_t;

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned barrier_count = 16;

/// The start of shared memory, which the system keeps for itself, as on the GPU.
inline constexpr std::uint32_t reserved_shared_bytes = 1024;

/// The addresses that one access is known to be allowed: `count` steps of its alignment from `first`.
struct KnownRange {
  Word first = 0;
  Word count = 0;
};

/// The same for all threads of a block, and constant while they run.
struct BlockState {
  Dim3 ctaid{};
  Dim3 ntid{};
  Dim3 nctaid{};
  Dim3 cluster_nctaid{};
  std::byte* shared = nullptr;      ///< Where the shared memory of the cluster starts.
  std::uint32_t shared_origin = 0;  ///< The shared address at which this block's part starts.
  std::uint32_t shared_stride = 0;  ///< From one block's part to the next.
  std::uint32_t shared_size = 0;    ///< Of the whole cluster.
  std::uint32_t dynamic_shared_size = 0;
  std::uint32_t total_shared_size = 0;
  std::uint32_t parameter_size = 0;
  std::uint32_t smid = 0;
  const std::byte* parameters = nullptr;
  KnownRange* known = nullptr;  ///< One for each site.
  const std::atomic<bool>* cancelled = nullptr;
  const std::atomic<bool>* faulted = nullptr;
  void* grid_workspace = nullptr;  ///< Null unless the launch is cooperative.
  Word gridid = 0;
};

inline constexpr Word one_rejoin = Word{1} << 40;

/// A call that has not returned. It lies on the caller's stack, unless there are no checks.
struct Call {
  const Call* outer = nullptr;
  const Call* outermost = nullptr;
  Word site = 0;
};

struct ThreadState {
  Dim3 tid{};
  std::byte* local = nullptr;  ///< Local address 0.
  Word local_top = 0;          ///< The end of the newest frame.
  Word local_size = 0;
  Word stack_floor = 0;
  Word place = 0;  ///< The running function's share of the order in which a warp converges starts here,
  Word span = 0;   ///< and is this long.
  /// Since the thread last waited at a barrier: a bit for each that it has got beyond, and above those, in units of
  /// `one_rejoin`, how often it got beyond any.
  Word skipped = 0;
  const Call* call = nullptr;  ///< The innermost.
};

/// Runs one thread, or a whole block if the kernel's threads never wait for each other.
using Entry = void (*)(ThreadState*, const BlockState*, const std::byte* parameters);

/// Runs one phase of a kernel for the threads from `first` to before `last`. What they keep between phases lies in
/// columns with an item for each thread.
using PhaseEntry = void (*)(ThreadState* threads, const BlockState*, const std::byte* parameters, std::byte* columns,
                            std::uint32_t first, std::uint32_t last, std::uint32_t phase);

inline constexpr std::uint32_t phase_column = 0;    ///< The phase that a thread waits to start, in 32 bits.
inline constexpr std::uint32_t skipped_column = 1;  ///< In place of ThreadState::skipped.
// What a thread brings to a barrier or an operation of its warp, and what it gets. The mask has 32 bits.
inline constexpr std::uint32_t mask_column = 2;
inline constexpr std::uint32_t value_column = 3;
inline constexpr std::uint32_t selector_column = 4;
inline constexpr std::uint32_t result_column = 5;
inline constexpr std::uint32_t first_register_column = 6;

inline constexpr Word thread_stride = 192;      ///< From one ThreadState to the next.
inline constexpr std::uint32_t no_phase = ~0U;  ///< The thread has ended.

/// An odd number of cache lines spreads the columns over the cache's sets.
constexpr Word column_bytes(Word threads) { return ((threads + 7) / 8 | 1) * 64; }

// A taint says that a value comes from memory that was never written. It is 0, or has these parts.
inline constexpr Word tainted_bytes = 0xff;        ///< A bit for each; at least one is set.
inline constexpr Word taint_computed = 0x100;      ///< The value is more than a copy.
inline constexpr unsigned taint_source_shift = 9;  ///< From here up, the runtime's number for where it was read.
inline constexpr unsigned taint_bits = 31;
/// In place of a taint, for the part of a new frame that holds a parameter.
inline constexpr Word fresh_parameter = 1;

/// What a tainted value must not be used for.
enum class Use : std::uint8_t { branch, address, update };
/// Whom a fence, or an access that acquires or releases, is for.
enum class Scope : std::uint8_t { none, cluster, grid };

enum class Stop : std::uint8_t { interrupted, trap, breakpoint, stack_overflow, bad_call, bad_branch };
enum class BarrierKind : std::uint8_t { sync, arrive, popc, all, any };
enum class WarpKind : std::uint8_t {
  sync,
  shuffle_up,
  shuffle_down,
  shuffle_xor,
  shuffle_index,
  ballot,
  match_any,
  match_all,
  add,
  min_signed,
  min_unsigned,
  max_signed,
  max_unsigned,
  bit_and,
  bit_or,
  bit_xor,
  elect,
  multiply,  ///< This and the next work on matrices.
  rearrange,
};
enum class MbarrierKind : std::uint8_t {
  init,
  arrive,
  arrive_drop,
  expect,
  complete,
  test_state,
  test_parity,
  await_state,  ///< This and the next are tests that the code repeats until they succeed.
  await_parity,
};
/// What a wait for copies needs: that its groups have been read, that they are complete, or that all copies are.
enum class Awaited : std::uint8_t { reads, groups, all };
/// In place of a mask of a cluster's blocks.
inline constexpr Word no_multicast = ~Word{0};

/// The width of the counts in an mbarrier. The lowest is that of the pending arrivals.
inline constexpr unsigned mbarrier_field_bits = 20;

enum class Format : std::uint8_t { f16, bf16, tf32, f32, f64, e4m3, e5m2, s64, u64 };
enum class Rounding : std::uint8_t { nearest, zero, down, up };
enum class Operation : std::uint8_t { convert, add, multiply, fma, divide, sqrt };

/// What the runtime does for lack of an instruction: any conversion, f64 arithmetic that rounds in a direction, and
/// products of the 16-bit formats, rounded to nearest.
struct Recipe {
  Operation operation = Operation::convert;
  Format from = Format::f32;
  Format to = Format::f32;
  Rounding rounding = Rounding::nearest;
  std::uint32_t finite = 0;  ///< Saturate rather than overflow.
};

/// How an instruction addresses a texture or a surface, in one word.
struct Fetch {
  enum class Outside : std::uint32_t { trap, clamp, zero };
  std::uint8_t axes = 1;
  bool layered = false;
  bool whole = false;         ///< The coordinates are integers.
  std::uint8_t gathered = 0;  ///< One more than the channel to take from four neighbours.
  Outside outside = Outside::trap;
};

/// Its operands and results.
struct Texel {
  std::array<std::uint32_t, 4> channels;
  std::array<std::uint32_t, 3> coordinates;
  std::uint32_t layer;
  float level;
};

/// Translated code calls these by name. `site` indexes the kernel's sites, and tells where a fault is.
namespace abi {

[[noreturn]] void stop(ThreadState* thread, Word site, Word why);
[[noreturn]] void exit_thread(ThreadState* thread, Word site);
void check_access(ThreadState* thread, Word site, Word address);
/// For an address that was computed from that of the array at `start`.
void check_within(ThreadState* thread, Word site, Word address, Word start, Word size);
/// `site` describes the source, and the next site the destination. What the source lacks is zeroed. The copy completes
/// on the `mbarrier`, or in a group if that is 0.
void copy(ThreadState* thread, Word site, Word to, Word from, Word size, Word source_size, Word mbarrier, Word blocks);
/// The same between a tile and a tensor.
void copy_tile(ThreadState* thread, Word site, Word tile, const TensorMap* map, Word rank, const std::int32_t* corner,
               Word mbarrier, Word blocks);
void commit_copies(ThreadState* thread, Word site, Word is_bulk);
void await_copies(ThreadState* thread, Word site, Word is_bulk, Word what, Word pending);
void sample(ThreadState* thread, Word site, Word handle, Word fetch, Texel* texel);
void use_surface(ThreadState* thread, Word site, Word handle, Word fetch, Texel* texel);

// From `Checks::race` on.
/// Follows the check of an access. `value` is what a store writes, or null. Returns whether a read meets unset bytes.
Word watch(ThreadState* thread, Word site, Word address, const std::byte* value);
/// Follows an atomic or volatile read.
void acquire(ThreadState* thread, Word site, Word address);
void fence(ThreadState* thread, Word site);

// With `Checks::strict`. Those with a result give a taint.
Word load_unset(ThreadState* thread, Word site, Word address, Word size);
void store_unset(ThreadState* thread, Word site, Word address, Word size, Word taint, Word is_member);
/// For the local array that is declared here.
Word declare_unset(ThreadState* thread, Word site);
/// Local memory begins anew. `taint` is that of its declaration, or 0 if that is not known.
void renew_unset(ThreadState* thread, Word site, Word address, Word size, Word taint);
[[noreturn]] void use_unset(ThreadState* thread, Word site, Word taint, Word use);

/// `threads` is 0 for the whole block.
Word barrier(ThreadState* thread, Word site, Word kind, Word id, Word threads, Word vote);
/// The result, with a predicate in bit 32.
Word warp(ThreadState* thread, Word site, Word kind, Word mask, Word value, Word selector);
/// Waits for the lanes that a GPU would run together with this one, and returns their mask.
Word converge(ThreadState* thread, Word site, Word place);
/// Told what a read that may be part of a spin loop saw, lets other threads run when it seems to be one.
void poll(ThreadState* thread, Word site, Word address, Word value);
void sleep(ThreadState* thread, Word site, Word nanoseconds);
void cluster_arrive(ThreadState* thread, Word site);
void cluster_wait(ThreadState* thread, Word site);
Word mbarrier(ThreadState* thread, Word site, Word kind, Word address, Word value);
/// Takes a GroupProduct and the address of the thread's GroupOperands. `site` describes the reads of shared memory.
void multiply_in_group(ThreadState* thread, Word site, Word product, Word operands);
void commit_products(ThreadState* thread, Word site);
void await_products(ThreadState* thread, Word site, Word pending);

Word vprintf(ThreadState* thread, Word site, const Word* arguments);
Word assertfail(ThreadState* thread, Word site, const Word* arguments);
Word malloc(ThreadState* thread, Word site, const Word* arguments);
Word aligned_malloc(ThreadState* thread, Word site, const Word* arguments);
Word free(ThreadState* thread, Word site, const Word* arguments);
Word nanoseconds();

// These depend on their arguments alone.
Word compute(Word recipe, Word a, Word b, Word c);
Word find_nth_bit(Word mask, Word base, Word offset);

}  // namespace abi
}  // namespace cupola::cpu
