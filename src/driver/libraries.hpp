// Finds and opens the libraries that Cupola uses at run time.
//
// The search order is NVIDIA's wheels, a conda prefix, CUDA_HOME (or CUDA_PATH), then the system. Where both CUDA 12
// and CUDA 13 are installed, the release that the driver can run wins. Results are kept for the life of the process.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "driver/compiler_call.hpp"

#pragma GCC visibility push(default)
namespace cupola::driver {

enum class Library { nvrtc, nvjitlink, nvvm, cudart, nvml, llvm, nvfatbin, cufile };

/// "NVRTC".
std::string_view library_name(Library library);

/// The file that `open_library` opens, or "" if there is none. It opens no toolkit library.
std::string library_path(Library library);

/// The library's dlopen handle. Throws LibraryNotFoundError, which says how to install it.
void* open_library(Library library);

bool has_library(Library library) noexcept;

/// A function of the library, or null if it lacks it. Throws LibraryNotFoundError if the library is missing.
void* find_symbol(Library library, const char* name);

/// As `find_symbol`, but a missing function throws too.
void* require_symbol(Library library, const char* name);

/// 12040 for 12.4; 0 if the library does not say. It opens the library. libNVVM and cuFile have their own numbering.
int library_version(Library library);

/// The path of libdevice.10.bc. Throws LibraryNotFoundError.
std::string libdevice_path();

/// The folders of the CUDA headers (cuda_fp16.h, crt/, CUB, libcu++) that go with NVRTC. It may be empty.
std::vector<std::string> include_folders();

/// The path of libcudadevrt.a, or "".
std::string device_runtime_path();

/// Adds folders that may hold NVIDIA's wheels, such as Python's `sys.path`, ahead of those found unaided.
void add_package_folders(const std::vector<std::string>& folders);

struct Component {
  std::string name;     ///< "driver", "NVRTC", "libdevice", "headers", ...
  std::string path;     ///< Empty if it was not found.
  std::string version;  ///< Empty if unknown.
  std::string problem;  ///< Why it cannot be used and what to do about it; empty if all is well.
};

/// Where each component is, for `doctor`. It opens the libraries but does not start CUDA.
std::vector<Component> describe_components();

}  // namespace cupola::driver
#pragma GCC visibility pop

/// A function of a compiler, typed as `declaration` and looked up once for each place that calls it. A `CompilerCall`
/// lasts to the end of the full expression, which must therefore hold the call.
#define CUPOLA_LIBRARY_FUNCTION(library, declaration, name)                                                \
  (::cupola::driver::CompilerCall(), [] {                                                                  \
    static void* const found = ::cupola::driver::require_symbol(::cupola::driver::Library::library, name); \
    return reinterpret_cast<decltype(&::declaration)>(found);                                              \
  }())
