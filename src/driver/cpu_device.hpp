// The seam between the driver tables and the CPU device. The layers above ask what the device in use can do, never
// which one it is.
#pragma once

#include <cuda.h>

#include <span>
#include <string>
#include <string_view>

namespace cupola {

// Failures. A fault in a kernel is reported once, by the next call that synchronises or copies to or from the host and
// waits, never by a query or a free. It is not sticky on the CPU device: the next launch runs.

/// What the device can add to the standard text of `code`, which a driver call has just returned on this thread: the
/// kernel, block, thread and source line of a fault, or the name of an unsupported call or instruction. Empty if there
/// is nothing, as always on a GPU. The text is handed out once. Call this before cuGetErrorString, which appends a
/// fault's report that nobody has taken, for the sake of programs that know only the C API.
std::string take_failure_detail(CUresult code);

/// While one exists, the waits of this thread leave a fault for a later call to report. Destructors that wait hold one,
/// because they could not pass the fault on.
struct FaultsDeferred {
  FaultsDeferred() noexcept;
  ~FaultsDeferred();
};

// Interrupts.

/// Polled about twenty times a second by a thread that waits for the CPU device. True stops all queued and running
/// work, and the waiting call returns `interrupted_code`. So do later waits for that work, and queries of it, unless
/// faults are deferred: it has ended, but it is not done.
using InterruptCheck = bool (*)() noexcept;
inline constexpr CUresult interrupted_code = CUDA_ERROR_LAUNCH_TIMEOUT;

/// Initialises nothing.
void set_interrupt_check(InterruptCheck check);
/// Runs the check, if there is one.
bool is_interrupted() noexcept;

// Code. The CPU device cannot run machine code, so a cubin carries what it was made from in a section of its own.
// While `runs_machine_code()` is false, the NVRTC and nvJitLink tables add that section to every cubin that they
// return. Callers therefore load, link, cache and pickle cubins as they would for a GPU; a cache adds
// `runs_machine_code()` to its key. PTX text, and fatbins, objects and archives that hold PTX, load as they are.

/// False if assembling is wasted, because the device runs PTX. Does not initialise a driver.
bool runs_machine_code();

/// True if the device quotes source lines in its reports, so that code for it is best compiled with line information.
/// Does not initialise a driver.
bool wants_line_info();

/// True if the device reports reads of memory that was never written, which handing a block out again would hide.
bool wants_fresh_memory();

/// An image for cuModuleLoadData or cuLibraryLoadData that links `units` (PTX, or any image that holds PTX) as it is
/// loaded. Only a device that does not run machine code accepts it.
std::string unassembled_image(std::span<const std::string> units);

// For the rest of src/driver.

/// The name that libcupola_llvm.so exports, with the signature of cuGetProcAddress_v2.
inline constexpr const char* cpu_device_entry = "cupola_cpu_get_proc_address";
using GetProcAddress = CUresult (*)(const char*, void**, int, cuuint64_t, CUdriverProcAddressQueryResult*);

/// Device selection calls this when it has chosen the CPU device, before any other call to it.
void attach_cpu_device(GetProcAddress get_proc_address);

/// Whether the CPU device is in use or, before selection, would be chosen as far as can be told without cuInit: it was
/// asked for, or the choice is automatic and there is no driver library. Device selection defines this.
bool cpu_device_expected();

/// The NVRTC and nvJitLink tables pass each function that they resolve through this, under its name in the public
/// header, and store the result: `function` itself, or a wrapper that makes cubins carry their PTX.
void* carrying_ptx(std::string_view name, void* function);

// For the CPU device.

/// The CPU device's calls beyond the driver's ABI. Its cuGetProcAddress yields their address for `cpu_extension_name`.
struct CpuExtension {
  /// Null if there is none. Valid until this thread's next call.
  const char* (*take_failure_detail)(CUresult code);
  void (*set_interrupt_check)(InterruptCheck check);
  /// `are_deferred` is asked, on the waiting thread, before a fault is reported.
  void (*set_fault_check)(bool (*are_deferred)());
  /// `objection` gives what NVIDIA's assembler has against PTX that is loaded as text. Null if nothing, and else valid
  /// until the thread's next call.
  void (*set_assembler)(const char* (*objection)(const char* ptx));
};
inline constexpr const char* cpu_extension_name = "cupolaCpuExtension";

}  // namespace cupola
