// What the CPU device offers to a debugger of traced kernels: see support/trace.hpp.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace cupola::debugging {

/// A thread's number in its grid: its block's times the size of a block, and its own added.
using Rank = std::uint64_t;
using Extents = std::array<std::uint32_t, 3>;

struct Variable {
  std::optional<std::uint32_t> type;  ///< Empty while it has no value.
  std::vector<std::uint64_t> parts;
};

struct Frame {
  std::uint32_t routine = 0;
  std::uint32_t line = 0;
  std::vector<Variable> variables;
};

struct ThreadTrace {
  std::vector<Frame> frames;  ///< The kernel's comes first. None if it has not started.
  bool has_ended = false;     ///< The frames are then as they were last.
};

/// How a launch goes on.
struct Order {
  bool quits = false;
  bool detaches = false;  ///< It stops no more.
  /// The thread that stops again at its next line or return within `depth` frames. The others wait while it can run.
  std::optional<Rank> focus;
  std::size_t depth = 0;
  /// The routines and lines at which any thread stops, in later launches too.
  std::set<std::pair<std::uint32_t, std::uint32_t>> breakpoints;
};

/// A launch of which no thread runs. It is valid until its order is given.
class Stop {
 public:
  enum class Cause : std::uint8_t { line, breakpoint, leave, raise, fault };

  /// Null unless its block is running. Those of an earlier block may linger.
  virtual const ThreadTrace* trace_of(Rank thread) const = 0;
  /// The threads that have a trace with frames.
  virtual std::vector<Rank> threads() const = 0;
  virtual bool has_started(Rank thread) const = 0;
  /// Whether the bytes are memory that the thread can still reach.
  virtual bool can_reach(Rank thread, std::uint64_t address, std::uint64_t size) const = 0;

  CUfunction function = nullptr;
  std::uint64_t launch = 0;  ///< Tells it from all others.
  Extents grid{}, block{};
  Cause cause = Cause::line;
  Rank thread = 0;
  void* record = nullptr;      ///< The launch's error record, if it has one.
  std::string report;          ///< Of a fault.
  bool reads_outside = false;  ///< A replay has read memory that is no argument, as it is now.

 protected:
  ~Stop() = default;
};

/// Runs on a thread that waits for the device, without the driver's lock. Empty if that thread cannot ask the user.
using Handler = std::optional<Order> (*)(const Stop&) noexcept;

/// What has to be known of a kernel to stop in it, or to replay it.
struct KernelFacts {
  Handler handler = nullptr;    ///< Null unless it is traced.
  std::size_t record_size = 0;  ///< Its last parameter points at so many bytes, which start with 0 until it raises.
  std::size_t saved_bytes = 0;  ///< How much its launches may copy in all, to keep their arguments for a replay.
};

/// The last launch that faulted or raised.
struct Failure {
  CUfunction function = nullptr;
  Extents grid{}, block{};
  std::string report;  ///< Empty unless it faulted.
  std::string record;  ///< The bytes of the error record, if it raised.
  bool is_cooperative = false;
  bool has_memory = false;     ///< The arguments were small enough to copy.
  bool is_from_start = false;  ///< They were copied before the launch, and not after.
  bool has_stopped = false;    ///< At a prompt.
};

struct Replay {
  CUfunction function = nullptr;  ///< Traced, with the parameters of the one that failed.
  std::optional<Rank> only_block_of;
  std::optional<Rank> only_raise_of;
  Handler handler = nullptr;  ///< For a fault, and for a thread that raises.
  bool (*is_interrupted)() noexcept = nullptr;
};

/// None of these throws.
struct CpuDebugger {
  void (*introduce)(CUfunction function, const KernelFacts& facts);
  std::optional<Failure> (*last_failure)();
  /// Runs that launch on copies of its arguments, and lets it write nothing else. Returns why it cannot, or nothing.
  std::string (*replay)(const Replay& replay);
};
/// The name under which libcupola_llvm.so exports one.
inline constexpr char cpu_debugger_symbol[] = "cupola_cpu_debugger";

}  // namespace cupola::debugging
