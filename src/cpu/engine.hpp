// The PTX side of the CPU device, as its driver sees it. A device address is a host address.
// Everything here may be called from any thread, and nothing here needs LLVM's headers.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace cupola::cpu {

using Dim3 = std::array<std::uint32_t, 3>;

/// A set of devices, with one bit for each.
using Devices = std::uint32_t;
inline constexpr int max_devices = 16;
inline constexpr Devices all_devices = ~Devices{0};
constexpr Devices only(int device) { return Devices{1} << device; }

/// PTX that cannot be loaded. The message names the unit and the line.
struct LoadError : std::runtime_error {
  enum class Kind { invalid_ptx, unsupported, unsupported_version, unresolved_symbol };
  LoadError(Kind kind, const std::string& message) : std::runtime_error(message), kind(kind) {}
  Kind kind;
};

/// What ended a launch early. The device stays usable.
struct Fault {
  enum class Kind {
    illegal_address,
    misaligned_address,
    illegal_instruction,
    trap,
    assertion,
    barrier,
    race,
    stack_overflow,
    cancelled,
    unsupported,  ///< What a texture or a tensor map asks for.
    failure,      ///< The kernel could not be compiled, or the host ran out of memory.
    unset,        ///< A use of memory that was never written.
  };
  Kind kind;
  std::string message;  ///< Complete: the cause, the kernel, the block, the thread and the source line.
};

/// Each level includes those before it. At the last, no thread may end while others go on to a barrier, nor use
/// memory that was never written.
enum class Checks { off, memory, race, strict };

enum class Optimization { automatic, always, never };

/// What CUPOLA_CPU_CHECKS and CUPOLA_CPU_OPTIMIZE say now. They throw std::invalid_argument for an unknown word.
/// Call them on the user's thread: on any other, `getenv` would race with the program's `setenv`.
Checks checks_from_environment();
Optimization optimization_from_environment();

struct Parameter {
  std::size_t offset = 0;
  std::size_t size = 0;
};

struct KernelInfo {
  std::string name;
  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;
  std::size_t shared_bytes = 0;  ///< Static, with what its callees use.
  std::size_t local_bytes = 0;
  std::size_t const_bytes = 0;
  int registers = 0;   ///< An estimate, at most 64 and at most `.maxnreg`.
  int ptx_target = 0;  ///< 90 for `.target sm_90`.
  Dim3 max_threads{};  ///< `.maxntid`; zeros when absent, as for the next two.
  Dim3 required_threads{};
  Dim3 required_cluster{};
  bool explicit_cluster = false;
};

struct Launch {
  Dim3 grid{1, 1, 1};  ///< In blocks.
  Dim3 block{1, 1, 1};
  Dim3 cluster{1, 1, 1};  ///< In blocks; each extent divides the grid's.
  std::size_t dynamic_shared_bytes = 0;
  std::span<const std::byte> parameters;  ///< Laid out as KernelInfo says.
  bool cooperative = false;               ///< Every block is resident at once, and grid-wide sync works.
  int device = 0;
  Checks checks = Checks::memory;
  Optimization optimization = Optimization::automatic;
  const std::atomic<bool>* cancel = nullptr;  ///< Set it to stop the launch, even one that would never end.
};

/// An entry point, owned by its module. It is compiled when it first runs at each level of checks.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual const KernelInfo& info() const = 0;

  /// Runs the grid on the calling thread and the shared pool, and returns when it has ended; `printf` output has been
  /// flushed by then. Launches from several threads all make progress. The caller has validated the dimensions.
  virtual std::optional<Fault> run(const Launch& launch) const = 0;
};

struct Unit {
  std::string_view ptx;
  std::string_view name;  ///< For messages; may be empty.
};

/// Linked PTX with its variables. Destroy it only when none of its kernels is running.
class Module {
 public:
  /// Parses, checks and links the units, and keeps no reference to them. Throws LoadError.
  static std::unique_ptr<Module> load(std::span<const Unit> units);

  virtual ~Module() = default;
  virtual std::span<const Kernel* const> kernels() const = 0;
  virtual const Kernel* find_kernel(std::string_view name) const = 0;

  struct Variable {
    void* address = nullptr;
    std::size_t size = 0;
    bool managed = false;
  };
  /// A `.global` or `.const` variable. It is already known to the memory checks.
  virtual std::optional<Variable> find_variable(std::string_view name) const = 0;
  virtual bool has_managed_variables() const = 0;
};

/// Tells the memory checks that kernels may touch exactly these bytes: device, pinned, registered or managed memory.
/// Leave an unused gap between allocations, so that an overrun of one does not land in the next.
/// If they start unset, they are zeros, and whatever writes them other than a kernel must be noted.
void add_allocation(const void* address, std::size_t size, bool starts_unset = false);

/// One side of a copy or a fill.
struct Rows {
  std::uint64_t address = 0;
  std::size_t pitch = 0, slice = 0;

  std::uint64_t row(std::size_t y, std::size_t z) const { return address + z * slice + y * pitch; }
};
using Extents = std::array<std::size_t, 3>;  ///< The bytes of a row, the rows of a slice, and the slices.

/// Call it before the bytes are written. What is copied from unset memory is unset. `from` is empty for a fill.
void note_write(const Rows& to, const Rows& from, const Extents& extents);
/// Another process may write this allocation from now on.
void note_exported(const void* address);

/// Limits the allocation that starts at `address`, on the device `home`, to the kernels of some devices.
void set_reach(const void* address, int home, Devices reach);

/// Forgets the allocation that starts at `address`. A later access is reported as one to freed memory.
void remove_allocation(const void* address);

/// What a texture or surface object stands for.
struct Texture {
  enum class Kind : std::uint8_t { unsigned_integer, signed_integer, real };
  enum class Edge : std::uint8_t { wrap, clamp, mirror, border };
  struct Level {
    std::byte* start = nullptr;
    Dim3 extents{1, 1, 1};  ///< Of one layer. Rows, slices and layers follow each other by `pitch`.
    std::size_t pitch = 0;
  };
  std::vector<Level> levels;
  std::uint32_t layers = 0;
  Kind kind = Kind::real;
  unsigned channels = 1;
  unsigned channel_bytes = 4;
  bool is_surface = false;
  std::string_view unsupported;  ///< What keeps kernels from using it, if anything.

  std::array<Edge, 3> edges{Edge::border, Edge::border, Edge::border};
  std::array<float, 4> border{};
  bool normalized = false;    ///< Coordinates run from 0 to 1.
  bool as_fractions = false;  ///< Short integers are read as floats of at most 1.
  bool interpolates = false;
  bool blends_levels = false;
  float lowest_level = 0;
  float highest_level = 0;
};

void add_texture(std::uint64_t handle, Texture texture);
void remove_texture(std::uint64_t handle);

/// What the 128 opaque bytes of a tensor map hold. The innermost axis comes first.
struct TensorMap {
  static constexpr std::uint32_t encoded = 0x7e45'0b0c;
  std::uint64_t address = 0;
  std::array<std::uint64_t, 4> strides{};  ///< Of the outer axes, in bytes.
  std::array<std::uint32_t, 5> last{};     ///< The highest index along each axis.
  std::uint32_t mark = encoded;
  std::array<std::uint16_t, 5> box{1, 1, 1, 1, 1};
  std::uint8_t rank = 0;
  std::uint8_t element_bytes = 0;
  std::uint8_t alignment = 0;      ///< That the address must have.
  std::uint8_t swizzle_bytes = 0;  ///< 16 if there is no swizzle.
  std::uint8_t fills_with_nan = 0;
  std::uint8_t is_plain = 0;  ///< Kernels can use it: a tile is all the elements in the box, unconverted.
};

/// A device function that the host supplies. Each argument and the result are scalars, widened to 64 bits.
using HostFunction = std::uint64_t (*)(const std::uint64_t* arguments);

/// Resolves `.extern .func name` in the modules loaded from now on.
void define_host_function(std::string_view name, HostFunction function);

/// The size of the heap behind device `malloc`, which returns null beyond it. It starts at 8 MiB.
void set_heap_limit(std::size_t bytes);

/// The stack of each thread, for kernels that recurse. The engine grants at least 256 KiB.
void set_stack_limit(std::size_t bytes);

/// What `%nsmid` gives, and the device claims to have.
inline constexpr int multiprocessor_count = 8;

/// How many host threads run blocks: the cores that this process may use.
unsigned worker_count();

}  // namespace cupola::cpu
