#include "driver/libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "driver/driver.hpp"
#include "driver/search.hpp"
#include "driver/session.hpp"
#include "support/text.hpp"

namespace cupola::driver {
namespace {

#ifdef __aarch64__
#define MULTIARCH "lib/aarch64-linux-gnu"
#define TARGET(folder) ("targets/sbsa-linux/" folder)
#else
#define MULTIARCH "lib/x86_64-linux-gnu"
#define TARGET(folder) ("targets/x86_64-linux/" folder)
#endif

constexpr std::string_view toolkit_advice =
    "Install it with `pip install 'cupola[cu13]'` (`cupola[cu12]` for a CUDA 12 driver), or set CUDA_HOME to a toolkit";

struct Description {
  std::string_view name;
  const char* files[2];
  std::string_view advice;
  bool in_toolkit = true;
  bool optional = false;  ///< Only the bindings use it, so nothing is amiss without it.
};

constexpr Description descriptions[] = {
    {"NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12"}, toolkit_advice},
    {"nvJitLink", {"libnvJitLink.so.13", "libnvJitLink.so.12"}, toolkit_advice},
    {"libNVVM", {"libnvvm.so.4", "libnvvm.so"}, toolkit_advice},
    {"CUDA runtime", {"libcudart.so.13", "libcudart.so.12"}, toolkit_advice},
    {"NVML", {"libnvidia-ml.so.1"}, "It is part of NVIDIA's driver", false},
    {"Cupola's LLVM", {"libcupola_llvm.so"}, "Reinstall Cupola", false},
    {.name = "nvFatbin",
     .files = {"libnvfatbin.so.13", "libnvfatbin.so.12"},
     .advice = "Install it with `pip install nvidia-nvfatbin` (`nvidia-nvfatbin-cu12` for CUDA 12)",
     .optional = true},
    {.name = "cuFile",
     .files = {"libcufile.so.0"},
     .advice = "Install it with `pip install nvidia-cufile` (`nvidia-cufile-cu12` for CUDA 12)",
     .optional = true},
};

std::atomic<void*> handles[std::size(descriptions)];

const Description& describe(Library library) { return descriptions[static_cast<int>(library)]; }

const std::initializer_list<std::string_view> library_folders = {"lib64", "lib", "nvvm/lib64", TARGET("lib"),
                                                                 MULTIARCH};
const std::initializer_list<std::string_view> header_folders = {"include", "include/cccl", TARGET("include"),
                                                                TARGET("include/cccl")};

/// NVRTC's installation, then others of its major release, then the rest. Each tool reads what the others write, and
/// a package such as torch may have brought only some of the wheels of another release.
std::vector<Installation> matching_installations() {
  std::vector<Installation> places = installations();
  for (const Installation& place : places) {
    for (const int major : {13, 12}) {
      if (place.find(library_folders, concat("libnvrtc.so.", major)).empty()) continue;
      const std::vector<std::string> roots = place.roots;
      prefer(places, [&](const Installation& other) { return other.major == major || other.major == 0; });
      prefer(places, [&](const Installation& other) { return other.roots == roots; });
      return places;
    }
  }
  return places;
}

std::string first_file(std::initializer_list<std::string_view> folders, std::initializer_list<const char*> files) {
  for (const Installation& place : matching_installations()) {
    for (const char* file : files) {
      if (file == nullptr) continue;
      if (const auto paths = place.find(folders, file); !paths.empty()) return paths.front();
    }
  }
  return {};
}

std::string searched_path(Library library) {
  const Description& about = describe(library);
  if (library == Library::llvm) return concat(own_folder(), '/', about.files[0]);
  return about.in_toolkit ? first_file(library_folders, {about.files[0], about.files[1]}) : "";
}

std::string path_of(void* handle) {
  link_map* map = nullptr;
  return handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

void* load(Library library) {
  const CompilerCall loading;
  const Description& about = describe(library);
  const std::string path = searched_path(library);
  if (path.empty()) {
    for (const char* file : about.files) {
      if (void* handle = file != nullptr ? dlopen(file, RTLD_LAZY | RTLD_LOCAL) : nullptr) return handle;
    }
    throw LibraryNotFoundError(concat(about.name, " (", about.files[0], ") was not found. ", about.advice, '.'));
  }
  if (library == Library::nvrtc) {
    // NVRTC asks for its builtins by name alone, and so finds them only if they are loaded or on the loader's path.
    for (const std::string& builtins : matching_paths(parent_folder(path), "libnvrtc-builtins.so.[0-9]*.[0-9]*")) {
      dlopen(builtins.c_str(), RTLD_LAZY | RTLD_LOCAL);
    }
  }
  if (void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
  throw LibraryNotFoundError(concat(about.name, " cannot be loaded: ", dlerror(), ". ", about.advice, '.'));
}

/// nvJitLink before 12.3 exports its functions only under names that carry a release.
void* find_nvjitlink_symbol(void* handle, const char* name) {
  for (const char* release : {"_13_0", "_12_0"}) {
    if (void* found = dlsym(handle, concat("__", name, release).c_str())) return found;
  }
  return nullptr;
}

int one_part_version(Library library, const char* function) {
  const auto get = reinterpret_cast<int (*)(int*)>(find_symbol(library, function));
  int version = 0;
  return get != nullptr && get(&version) == 0 ? version : 0;
}

int two_part_version(Library library, const char* function) {
  const auto get = reinterpret_cast<int (*)(int*, int*)>(find_symbol(library, function));
  int major = 0, minor = 0;
  return get != nullptr && get(&major, &minor) == 0 ? major * 1000 + minor * 10 : 0;
}

int header_version(const std::string& path) {
  int version = 0;
  if (std::FILE* file = std::fopen(path.c_str(), "r")) {
    char line[512];
    while (std::fgets(line, sizeof line, file) && std::sscanf(line, "#define CUDA_VERSION %d", &version) != 1) {
    }
    std::fclose(file);
  }
  return version;
}

Component describe_library(Library library) {
  Component component{.name = std::string(library_name(library))};
  try {
    component.path = path_of(open_library(library));
    if (const int version = library_version(library)) component.version = version_text(version);
  } catch (const Error& error) {
    component.problem = error.what();
  }
  return component;
}

}  // namespace

std::string_view library_name(Library library) { return describe(library).name; }

std::string library_path(Library library) {
  if (void* handle = handles[static_cast<int>(library)]) return path_of(handle);
  if (std::string path = searched_path(library); !path.empty()) return path_exists(path) ? path : "";
  return has_library(library) ? path_of(open_library(library)) : "";
}

void* open_library(Library library) {
  // Threads that race here load the same file, and dlopen gives them one handle.
  std::atomic<void*>& handle = handles[static_cast<int>(library)];
  if (handle == nullptr) handle = load(library);
  return handle;
}

bool has_library(Library library) noexcept {
  try {
    return open_library(library) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

void* find_symbol(Library library, const char* name) {
  void* handle = open_library(library);
  void* found = dlsym(handle, name);
  if (found == nullptr && library == Library::nvjitlink) found = find_nvjitlink_symbol(handle, name);
  const bool makes_cubins = library == Library::nvrtc || library == Library::nvjitlink;
  return found != nullptr && makes_cubins ? carrying_ptx(name, found) : found;
}

void* require_symbol(Library library, const char* name) {
  if (void* found = find_symbol(library, name)) return found;
  throw LibraryNotFoundError(concat(name, " needs a newer ", library_name(library), " than ", library_path(library)));
}

int library_version(Library library) {
  switch (library) {
    case Library::nvrtc:
      return two_part_version(library, "nvrtcVersion");
    case Library::nvjitlink:
      return two_part_version(library, "nvJitLinkVersion");
    case Library::nvvm:
      return two_part_version(library, "nvvmVersion");
    case Library::nvfatbin:
      return two_part_version(library, "nvFatbinVersion");
    case Library::cudart:
      return one_part_version(library, "cudaRuntimeGetVersion");
    case Library::cufile:
      return one_part_version(library, "cuFileGetVersion");
    default:
      return 0;
  }
}

std::string libdevice_path() {
  static const std::string& path = *new std::string([] {
    std::string found = first_file({"nvvm/libdevice", "libdevice"}, {"libdevice.10.bc"});
    if (found.empty()) throw LibraryNotFoundError(concat("libdevice was not found. ", toolkit_advice, '.'));
    return found;
  }());
  return path;
}

std::vector<std::string> include_folders() {
  const std::vector<Installation> places = matching_installations();
  std::vector<std::string> folders;
  for (const std::string_view marker : {"cuda_fp16.h", "crt/host_defines.h", "cub/cub.cuh", "nv/target"}) {
    for (const Installation& place : places) {
      // Headers of another major release than NVRTC's may not compile.
      if (place.major != 0 && places.front().major != 0 && place.major != places.front().major) break;
      const auto paths = place.find(header_folders, marker);
      if (paths.empty()) continue;
      std::string folder = paths.front().substr(0, paths.front().size() - marker.size() - 1);
      if (std::find(folders.begin(), folders.end(), folder) == folders.end()) folders.push_back(std::move(folder));
      break;
    }
  }
  return folders;
}

std::string device_runtime_path() { return first_file(library_folders, {"libcudadevrt.a"}); }

std::vector<Component> describe_components() {
  std::vector<Component> components;
  const NvidiaDriver& nvidia = nvidia_driver();
  components.push_back(
      {"driver", path_of(nvidia.handle), nvidia.version != 0 ? version_text(nvidia.version) : "", nvidia.problem});
  for (size_t i = 0; i < std::size(descriptions); ++i) {
    const auto library = static_cast<Library>(i);
    if (!describe(library).optional || has_library(library)) components.push_back(describe_library(library));
  }
  try {
    components.push_back({"libdevice", libdevice_path()});
  } catch (const Error& error) {
    components.push_back({.name = "libdevice", .problem = error.what()});
  }
  const std::vector<std::string> folders = include_folders();
  const int version = folders.empty() ? 0 : header_version(folders.front() + "/cuda.h");
  components.push_back({"headers", join(folders, ":"), version != 0 ? version_text(version) : "",
                        folders.empty() ? concat("cuda_fp16.h was not found. ", toolkit_advice, '.') : ""});
  return components;
}

}  // namespace cupola::driver
