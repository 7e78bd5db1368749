#include "driver/session.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iterator>

#include "driver/driver.hpp"
#include "driver/libraries.hpp"
#include "driver/search.hpp"
#include "support/text.hpp"

namespace cupola::driver {
namespace {

constexpr int oldest_driver = 12000;

std::atomic<const Session*> current = nullptr;
std::atomic<bool> starting = false;

std::string_view choice() {
  const char* value = std::getenv("CUPOLA_DEVICE");
  if (value != nullptr && *value != '\0') return value;
  const char* simulator = std::getenv("NUMBA_ENABLE_CUDASIM");
  return simulator != nullptr && std::string_view(simulator) == "1" ? "cpu" : "auto";
}

Session failed(CUresult code, std::string problem) { return {.failure = code, .problem = std::move(problem)}; }

NvidiaDriver load_nvidia_driver() {
  NvidiaDriver driver{.handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL)};
  if (driver.handle == nullptr) {
    const std::string_view reason = dlerror();
    driver.absent = reason.starts_with("libcuda.so.1: cannot open shared object file");
    driver.problem = driver.absent ? "no NVIDIA driver is installed (libcuda.so.1 was not found)"
                                   : concat("the NVIDIA driver cannot be loaded: ", reason);
    return driver;
  }
  const auto get_version = reinterpret_cast<CUresult (*)(int*)>(dlsym(driver.handle, "cuDriverGetVersion"));
  const CUresult status = get_version != nullptr ? get_version(&driver.version) : CUDA_ERROR_NOT_FOUND;
  if (status == CUDA_ERROR_STUB_LIBRARY) {
    driver = {.absent = true, .problem = "no NVIDIA driver is installed (libcuda.so.1 is the toolkit's stub)"};
  } else if (status != CUDA_SUCCESS) {
    driver.problem = concat("the NVIDIA driver is broken: cuDriverGetVersion gave error ", static_cast<int>(status));
  } else if (driver.version < oldest_driver) {
    driver.problem = concat("the NVIDIA driver has CUDA ", version_text(driver.version), ", and Cupola needs ",
                            version_text(oldest_driver), " or later");
  }
  return driver;
}

Session start(void* get_proc_address, bool cpu) {
  Session session{.get_proc_address = reinterpret_cast<GetProcAddress>(get_proc_address), .cpu = cpu};
  const auto init = reinterpret_cast<decltype(&cuInit)>(session.find("cuInit", 2000));
  const auto get_version = reinterpret_cast<decltype(&cuDriverGetVersion)>(session.find("cuDriverGetVersion", 2020));
  if (init == nullptr || get_version == nullptr) return failed(CUDA_ERROR_NOT_FOUND, "the driver lacks cuInit");
  CUresult status = init(0);
  if (status == CUDA_SUCCESS) status = get_version(&session.version);
  if (status == CUDA_SUCCESS) return session;
  if (status == CUDA_ERROR_NO_DEVICE) return failed(status, "no GPU is visible");
  const char *name = nullptr, *text = nullptr;
  if (void* get = session.find("cuGetErrorName", 6000)) reinterpret_cast<decltype(&cuGetErrorName)>(get)(status, &name);
  if (void* get = session.find("cuGetErrorString", 6000)) {
    reinterpret_cast<decltype(&cuGetErrorString)>(get)(status, &text);
  }
  return failed(status, concat(cpu ? "the CPU device" : "the NVIDIA driver",
                               " failed to start: ", text != nullptr ? text : "unknown error", " (",
                               name != nullptr ? name : concat(static_cast<int>(status)), ')'));
}

Session start_gpu() {
  const NvidiaDriver& driver = nvidia_driver();
  if (driver.problem.empty()) return start(dlsym(driver.handle, "cuGetProcAddress_v2"), false);
  return failed(driver.absent ? CUDA_ERROR_NO_DEVICE : CUDA_ERROR_NOT_INITIALIZED, driver.problem);
}

Session start_cpu() {
  try {
    void* get_proc_address = require_symbol(Library::llvm, cpu_device_entry);
    attach_cpu_device(reinterpret_cast<GetProcAddress>(get_proc_address));
    return start(get_proc_address, true);
  } catch (const Error& error) {
    return failed(CUDA_ERROR_NOT_INITIALIZED, concat("the CPU device cannot be loaded: ", error.what()));
  }
}

Session choose() {
  const std::string_view wanted = choice();
  if (wanted == "cpu") return start_cpu();
  if (wanted != "gpu" && wanted != "auto") {
    return failed(CUDA_ERROR_NOT_INITIALIZED, concat("CUPOLA_DEVICE is '", wanted, "'; it must be gpu, cpu or auto"));
  }
  Session gpu = start_gpu();
  if (gpu.failure == CUDA_SUCCESS) return gpu;
  if (wanted == "gpu" || gpu.failure != CUDA_ERROR_NO_DEVICE) {
    gpu.problem += ". CUPOLA_DEVICE=cpu runs kernels without a GPU";
    return gpu;
  }
  Session cpu = start_cpu();
  if (cpu.failure == CUDA_SUCCESS) {
    std::fprintf(stderr, "cupola: %s, so kernels run on the CPU device (CUPOLA_DEVICE=cpu hides this note)\n",
                 gpu.problem.c_str());
  }
  return cpu;
}

/// The driver that is or would be chosen, for the calls that work before cuInit.
Session unstarted() {
  if (const Session* known = current) return *known;
  void* get_proc_address = nullptr;
  if (cpu_device_expected()) {
    if (has_library(Library::llvm)) get_proc_address = find_symbol(Library::llvm, cpu_device_entry);
  } else if (nvidia_driver().problem.empty()) {
    get_proc_address = dlsym(nvidia_driver().handle, "cuGetProcAddress_v2");
  }
  return {.get_proc_address = reinterpret_cast<GetProcAddress>(get_proc_address)};
}

/// Neither driver survives a fork: its threads are gone and its locks may be held. So the child gets errors.
void forget_in_child() {
  if (!starting) return;
  if (const Session* parent = current; parent != nullptr && parent->failure != CUDA_SUCCESS) return;
  current = new Session(failed(CUDA_ERROR_NOT_INITIALIZED,
                               "this process inherited CUDA initialized before forking. Start processes with "
                               "multiprocessing's 'spawn' or 'forkserver' method, or fork before the first CUDA call"));
  std::fill(std::begin(table), std::end(table), nullptr);
}

}  // namespace

void* Session::find(const char* name, int signature_version, bool per_thread_stream) const {
  void* function = nullptr;
  CUdriverProcAddressQueryResult result{};
  if (get_proc_address == nullptr || (version != 0 && signature_version > version)) return nullptr;
  const auto flags =
      per_thread_stream ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
  const CUresult status = get_proc_address(name, &function, signature_version, flags, &result);
  return status == CUDA_SUCCESS ? function : nullptr;
}

const NvidiaDriver& nvidia_driver() {
  static const NvidiaDriver& driver = *new NvidiaDriver(load_nvidia_driver());
  return driver;
}

const Session& session() noexcept {
  if (const Session* known = current) return *known;
  [[maybe_unused]] static const bool once = [] {
    pthread_atfork(nullptr, nullptr, forget_in_child);
    starting = true;
    current = new Session(choose());
    return true;
  }();
  return *current;
}

bool expects_gpu() {
  if (const Session* known = current) return known->failure == CUDA_SUCCESS && !known->cpu;
  if (choice() == "cpu" || !nvidia_driver().problem.empty()) return false;
  if (choice() == "gpu") return true;
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && (*visible == '\0' || *visible == '-')) return false;
  return path_exists("/dev/nvidiactl") || path_exists("/proc/driver/nvidia") || path_exists("/dev/dxg");
}

void* nvml_of_cpu_device(const char* symbol) {
  // The handles of the one mean nothing to the other, so the first answer stands.
  static const bool is_wanted = cpu_device_expected() && (choice() == "cpu" || !has_library(Library::nvml));
  if (!is_wanted || !has_library(Library::llvm)) return nullptr;
  const Session device{.get_proc_address =
                           reinterpret_cast<GetProcAddress>(find_symbol(Library::llvm, cpu_device_entry))};
  return device.find(symbol, 0);
}

void initialize() {
  if (!is_available()) throw CudaSupportError(concat("CUDA cannot be used: ", session().problem));
}

bool is_available() noexcept { return session().failure == CUDA_SUCCESS; }

bool is_initialized() noexcept { return current != nullptr && is_available(); }

bool is_cpu_device() {
  initialize();
  return session().cpu;
}

int version() {
  initialize();
  return session().version;
}

int installed_version() noexcept { return nvidia_driver().version; }

bool wants_per_thread_stream() {
  const char* value = std::getenv("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM");
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

int expected_version() {
  const auto get = reinterpret_cast<decltype(&cuDriverGetVersion)>(unstarted().find("cuDriverGetVersion", 2020));
  int version = 0;
  return get != nullptr && get(&version) == CUDA_SUCCESS ? version : 0;
}

std::string version_text(int version) { return concat(version / 1000, '.', version % 1000 / 10); }

void* lookup(const char* name, int version) {
  for (const std::string_view harmless : {"cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString"}) {
    if (void* function = name == harmless ? unstarted().find(name, version) : nullptr) return function;
  }
  initialize();
  return session().find(name, version, wants_per_thread_stream());
}

}  // namespace cupola::driver

bool cupola::cpu_device_expected() {
  using namespace driver;
  if (const Session* known = current) return known->cpu;
  if (choice() != "auto") return choice() == "cpu";
  return nvidia_driver().absent || (nvidia_driver().problem.empty() && !expects_gpu());
}
