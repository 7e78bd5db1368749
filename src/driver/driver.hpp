// The driver's function table. Its first use picks the device (CUPOLA_DEVICE) and calls cuInit.
//
//   CUPOLA_CALL(cuMemAlloc, &pointer, size);                  // Throws on failure.
//   CUresult status = CUPOLA_TRY(cuStreamQuery, stream);      // Never throws.
//   CUPOLA_RELEASE(cuStreamDestroy, stream);                  // For destructors: warns on failure.
//
// Signatures are those of CUDA 13.0. A CUDA 12 driver serves them through its older ones wherever it can (compat.cpp).
#pragma once

#include <cuda.h>

#include <cupola/error.hpp>
#include <string>

#pragma GCC visibility push(default)
namespace cupola::driver {

/// One signature of one function: `cuMemAlloc_v3020`, and the name that cuda.h declares it by.
enum class Entry : int {
#define CUPOLA_ENTRY(name, version, fallback) name##_v##version,
#define CUPOLA_SYMBOL(symbol, entry)
#include "driver/generated/entries.inc"
  count,
#define CUPOLA_ENTRY(name, version, fallback)
#define CUPOLA_SYMBOL(symbol, entry) symbol = entry,
#include "driver/generated/entries.inc"
};

extern void* table[static_cast<int>(Entry::count)];

/// Fills a slot of the table. For a function that cannot be had, the result is one that returns an error.
void* resolve(Entry entry) noexcept;

inline void* address(Entry entry) noexcept {
  void* function = __atomic_load_n(&table[static_cast<int>(entry)], __ATOMIC_ACQUIRE);
  if (function == nullptr) [[unlikely]] {
    return resolve(entry);
  }
  return function;
}

/// Whether the driver has this entry: `driver::has(driver::Entry::cuKernelGetParamInfo)`.
bool has(Entry entry) noexcept;

/// Picks the device and starts its driver, as the first call does. Throws CudaSupportError.
void initialize();

/// Whether `initialize` succeeds.
bool is_available() noexcept;

/// Whether this process has started a driver. It starts nothing.
bool is_initialized() noexcept;

/// Whether the table is the CPU device's. For reports and tests: no behaviour should depend on it.
bool is_cpu_device();

/// The driver's CUDA version: 12040 for 12.4. Throws CudaSupportError.
int version();

/// The CUDA version of NVIDIA's driver on this machine, or 0 without one. It starts nothing.
int installed_version() noexcept;

/// "12.4" for 12040.
std::string version_text(int version);

/// The function that has the signature which `name` had in release `version`, or null. Throws CudaSupportError.
void* lookup(const char* name, int version);

}  // namespace cupola::driver
#pragma GCC visibility pop

#define CUPOLA_TRY(function, ...) \
  (reinterpret_cast<decltype(&::function)>(::cupola::driver::address(::cupola::driver::Entry::function))(__VA_ARGS__))
#define CUPOLA_CALL(function, ...) ::cupola::check(CUPOLA_TRY(function, __VA_ARGS__), #function)
#define CUPOLA_RELEASE(function, ...) ::cupola::warn_on_failure(CUPOLA_TRY(function, __VA_ARGS__), #function)

/// A call by the signature of one release, `CUPOLA_TRY_VERSIONED(cuMemAdvise_v8000, ...)`. Needs <cudaTypedefs.h>.
#define CUPOLA_TRY_VERSIONED(entry, ...) \
  (reinterpret_cast<PFN_##entry>(::cupola::driver::address(::cupola::driver::Entry::entry))(__VA_ARGS__))
