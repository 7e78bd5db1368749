#include "driver/search.hpp"

#include <dlfcn.h>
#include <glob.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "driver/driver.hpp"
#include "driver/libraries.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace cupola::driver {
namespace {

std::mutex added_mutex;

std::vector<std::string>& added_folders() {
  static auto& folders = *new std::vector<std::string>;
  return folders;
}

std::string path_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? expand_home(value) : "";
}

void add_once(std::vector<std::string>& folders, const std::string& folder) {
  if (!folder.empty() && std::find(folders.begin(), folders.end(), folder) == folders.end()) folders.push_back(folder);
}

/// The prefix that the program was started from: /env for /env/bin/python, even if that is a link to elsewhere.
std::string program_prefix() {
  const char* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const std::string folder = parent_folder(program != nullptr ? program : "");
  return folder.ends_with("/bin") ? parent_folder(folder) : "";
}

std::vector<std::string> package_folders() {
  std::unique_lock lock(added_mutex);
  std::vector<std::string> folders = added_folders();
  lock.unlock();
  const bool told = !folders.empty();
  add_once(folders, parent_folder(own_folder()));
  if (told) return folders;
  for (const std::string& prefix : {program_prefix(), path_in("VIRTUAL_ENV"), path_in("CONDA_PREFIX")}) {
    if (prefix.empty()) continue;
    for (const std::string& folder : matching_paths(prefix, "lib/python3*/*-packages")) add_once(folders, folder);
  }
  return folders;
}

void add_wheels(std::vector<Installation>& found, const std::string& packages) {
  const std::string nvidia = packages + "/nvidia/";
  if (!path_exists(nvidia)) return;
  if (path_exists(nvidia + "cu13")) found.push_back({{nvidia + "cu13"}, 13});
  Installation cu12{.major = 12};
  for (const char* wheel :
       {"cuda_nvrtc", "nvjitlink", "cuda_runtime", "cuda_nvcc", "cuda_cccl", "nvfatbin", "cufile"}) {
    if (path_exists(nvidia + wheel)) cu12.roots.push_back(nvidia + wheel);
  }
  if (!cu12.roots.empty()) found.push_back(std::move(cu12));
}

std::vector<std::string> toolkit_roots() {
  std::vector<std::string> roots;
  if (const std::string prefix = program_prefix(); path_exists(prefix + "/conda-meta")) add_once(roots, prefix);
  for (const char* name : {"CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"}) add_once(roots, path_in(name));
  for (const char* root : {"/usr/local/cuda", "/opt/cuda"}) add_once(roots, root);
  const std::vector<std::string> numbered = matching_paths("/usr/local", "cuda-1[23].[0-9]*");
  roots.insert(roots.end(), numbered.rbegin(), numbered.rend());
  for (const char* root : {"/usr/lib/cuda", "/usr/lib/nvidia-cuda-toolkit", "/usr"}) add_once(roots, root);
  return roots;
}

int toolkit_major(const Installation& toolkit) {
  for (const int major : {13, 12}) {
    if (!toolkit.find({"lib64", "lib"}, concat("libnvrtc.so.", major)).empty()) return major;
  }
  return 0;
}

}  // namespace

std::string parent_folder(std::string_view path) {
  const size_t slash = path.rfind('/');
  return std::string(slash == std::string_view::npos ? "" : path.substr(0, slash));
}

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::vector<std::string> matching_paths(const std::string& folder, std::string_view pattern) {
  std::string escaped;
  for (const char letter : folder) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  glob_t matches{};
  std::vector<std::string> paths;
  if (glob(concat(escaped, '/', pattern).c_str(), 0, nullptr, &matches) == 0) {
    paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  }
  globfree(&matches);
  return paths;
}

std::string own_folder() {
  // dlinfo's answer is absolute, and so survives a change of the working directory.
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&own_folder), &info) == 0) return {};
  char origin[4096] = "";
  if (void* self = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) {
    dlinfo(self, RTLD_DI_ORIGIN, origin);
    dlclose(self);
  }
  return origin[0] != '\0' ? origin : parent_folder(info.dli_fname);
}

std::vector<std::string> Installation::find(std::initializer_list<std::string_view> folders,
                                            std::string_view file) const {
  std::vector<std::string> paths;
  for (const std::string& root : roots) {
    for (const std::string_view folder : folders) {
      if (std::string path = concat(root, '/', folder, '/', file); path_exists(path)) paths.push_back(std::move(path));
    }
  }
  return paths;
}

std::vector<Installation> installations() {
  std::vector<Installation> found;
  for (const std::string& packages : package_folders()) add_wheels(found, packages);
  for (const std::string& root : toolkit_roots()) {
    if (!path_exists(root)) continue;
    found.push_back({{root}});
    found.back().major = toolkit_major(found.back());
  }
  // The driver is asked only where there is a choice, because loading it takes milliseconds.
  const auto is_12 = [](const Installation& place) { return place.major == 12; };
  if (std::any_of(found.begin(), found.end(), is_12) && installed_version() / 1000 == 12) {
    prefer(found, [](const Installation& place) { return place.major != 13; });
  }
  return found;
}

void add_package_folders(const std::vector<std::string>& folders) {
  const std::lock_guard lock(added_mutex);
  for (const std::string& folder : folders) add_once(added_folders(), folder);
}

}  // namespace cupola::driver
