// Modules, libraries, the linker, and the attributes of their kernels.
#include "cpu/driver/module.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "cpu/driver/image.hpp"
#include "cpu/driver/options.hpp"
#include "cpu/driver/stream.hpp"
#include "driver/carried_units.hpp"

namespace cupola::cpu::api {
namespace {

/// The caller's JIT options. Only those for the logs matter: there is no assembler to tune.
class JitLog {
 public:
  JitLog(unsigned count, CUjit_option* options, void** values) {
    require(count == 0 || (options != nullptr && values != nullptr));
    for (unsigned i = 0; i < count; ++i) {
      require(options[i] < CU_JIT_NUM_OPTIONS, "a JIT option is unknown");
      if (options[i] == CU_JIT_INFO_LOG_BUFFER) info_.text = static_cast<char*>(values[i]);
      if (options[i] == CU_JIT_ERROR_LOG_BUFFER) errors_.text = static_cast<char*>(values[i]);
      if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) info_.take_size(values[i]);
      if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) errors_.take_size(values[i]);
    }
    info_.write("");
    errors_.write("");
  }

  /// Runs `work`, and writes the reason to the log if it fails.
  void during(const std::function<void()>& work) const {
    try {
      work();
    } catch (const Failure& failure) {
      errors_.write(failure.detail);
      throw;
    }
  }

 private:
  struct Buffer {
    void take_size(void*& slot) {
      capacity = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(slot));
      length = &slot;
    }

    void write(const std::string& message) const {
      if (text == nullptr || capacity == 0) return;
      std::snprintf(text, capacity, "%s", message.c_str());
      *length = reinterpret_cast<void*>(std::min(message.size(), capacity - 1));
    }

    char* text = nullptr;
    std::size_t capacity = 0;
    void** length = nullptr;
  } info_, errors_;
};

/// Refuses PTX that is newer than a driver version that the user has chosen. Cubins do not need the driver's compiler.
void check_ptx_version(std::string_view image) {
  const std::size_t directive = image.find(".version");
  if (std::getenv("CUPOLA_CPU_DRIVER_VERSION") == nullptr || image.starts_with(ELFMAG) || directive == image.npos)
    return;
  int major = 0, minor = 0;
  std::sscanf(std::string(image.substr(directive, 20)).c_str(), ".version %2d.%2d", &major, &minor);
  if ((major + 4) * 1000 + minor * 10 > driver_version()) {  // CUDA 12.4 brought PTX 8.4.
    fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, concat("PTX ", major, '.', minor, " is newer than the driver"));
  }
}

CUresult code_of(LoadError::Kind kind) {
  if (kind == LoadError::Kind::unsupported) return CUDA_ERROR_NOT_SUPPORTED;
  return kind == LoadError::Kind::unsupported_version ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : CUDA_ERROR_INVALID_PTX;
}

/// With `is_partial`, undefined symbols are no error, and the result is then null.
std::shared_ptr<Module> link(const std::vector<std::string>& ptx, std::string_view name = {}, bool is_partial = false) {
  std::vector<Unit> units;
  for (const std::string& text : ptx) units.push_back({text, name});
  try {
    const Unlocked unlocked;
    return Module::load(units);
  } catch (const LoadError& error) {
    if (is_partial && error.kind == LoadError::Kind::unresolved_symbol) return nullptr;
    fail(code_of(error.kind), error.what());
  }
}

std::atomic<const char* (*)(const char*)> assembler = nullptr;

/// Our own reader takes some PTX that no GPU would load. Any other image has been through the assembler, or is ours.
void check_with_assembler(std::string_view image, const std::vector<std::string>& ptx) {
  const auto objection = assembler.load();
  if (!objection || !image.starts_with(ptx.front()) || checks_from_environment() == Checks::off) return;
  const char* log = [&] {
    const Unlocked unlocked;
    return objection(ptx.front().c_str());
  }();
  if (log != nullptr) fail(CUDA_ERROR_INVALID_PTX, log);
}

void list_functions(Code& code) {
  for (const Kernel* kernel : code.module->kernels()) {
    code.functions.push_back(std::make_shared<Function>(code.module, *kernel, code));
  }
}

Object::Handle load(Context* owner, std::string_view image, const JitLog& log) {
  const auto code = std::make_shared<Code>(owner);
  log.during([&] {
    check_ptx_version(image);
    const std::vector<std::string> ptx = ptx_in(image);
    code->module = link(ptx);
    check_with_assembler(image, ptx);
    list_functions(*code);
    if (owner != nullptr) code->home = owner->device;
    if (owner == nullptr && options().devices > 1 && !code->module->has_managed_variables()) code->ptx = ptx;
  });
  return code->publish();
}

Code& library_of(CUlibrary handle) {
  Code& code = find<Code>(handle);
  require(!code.home, CUDA_ERROR_INVALID_HANDLE);
  return code;
}

Object::Handle function_named(const Code& code, const char* name) {
  for (const auto& function : code.functions) {
    if (function->info().name == &at(name)) return function->handle();
  }
  fail(CUDA_ERROR_NOT_FOUND, concat("there is no kernel '", &at(name), "'"));
}

template <class Handle>
void enumerate(const Code& code, Handle* out, unsigned count) {
  require(out != nullptr);
  for (std::size_t i = 0; i < count && i < code.functions.size(); ++i) out[i] = code.functions[i]->handle();
}

void get_variable(Code& code, const char* name, CUdeviceptr* address, std::size_t* size, bool only_managed = false) {
  require(address != nullptr || size != nullptr);
  const auto variable = code.module->find_variable(&at(name));
  if (!variable || (only_managed && !variable->managed)) {
    fail(CUDA_ERROR_NOT_FOUND, concat("there is no such variable as '", name, "'"));
  }
  const auto start = reinterpret_cast<CUdeviceptr>(variable->address);
  if (AllocationPtr& range = code.variables[start]; range == nullptr) {
    const Residence residence = variable->managed ? Residence::managed : Residence::device;
    range = std::make_shared<Allocation>(Origin::variable, residence, code.home.value_or(0), start, variable->size);
    range->begin_life();
  }
  give(address, start);
  give(size, variable->size);
}

void unload(Code& code) {
  const auto kept = share(code);
  code.retire();
  for (const auto& function : code.functions) function->retire();
  for (const auto& [device, instance] : code.instances) unload(*instance);
  schedule(unfinished_work(nullptr), [kept] {});  // Copies may still touch its variables.
}

void set_attribute(Function& function, CUfunction_attribute attribute, int value) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      require(value >= 0 && value <= max_block_shared_bytes - function[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
              "a block has at most 227 KiB of shared memory");
      break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      require(value >= -1 && value <= 100, "the carveout is a percentage, or -1");
      break;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      require(function.info().required_cluster[0] == 0, CUDA_ERROR_NOT_PERMITTED);
      [[fallthrough]];
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      require(value >= 0);
      break;
    default:
      fail(CUDA_ERROR_INVALID_VALUE, "the attribute cannot be set");
  }
  function.attributes[attribute] = value;
}

CUfunction as_function(CUkernel kernel) { return reinterpret_cast<CUfunction>(kernel); }

struct Linker : Object {
  Linker(Context& context, JitLog log) : Object(context.root), log(log) {}

  void add(CUjitInputType type, std::string_view image, const char* name) {
    require(type < CU_JIT_NUM_INPUT_TYPES && !image.empty());
    log.during([&] {
      check_ptx_version(image);
      std::vector<std::string> added = ptx_in(image);
      if (type == CU_JIT_INPUT_PTX) link(added, name != nullptr ? name : "", true);
      check_with_assembler(image, added);
      std::move(added.begin(), added.end(), std::back_inserter(units));
    });
  }

  JitLog log;
  std::vector<std::string> units;
  std::string result;
};

}  // namespace

Function& function_in_use(CUfunction handle) {
  Function& function = find<Function>(handle);
  return find<Code>(function.code_id).ptx.empty() ? function : function.on(current_context().device);
}

void ask_before_loading(const char* (*objection)(const char* ptx)) { assembler = objection; }

Function::Function(std::shared_ptr<Module> loaded, const Kernel& kernel, const Code& code)
    : Object(code.owner), module(std::move(loaded)), kernel(kernel), code_id(code.id()) {
  const KernelInfo& facts = info();
  if (facts.ptx_target > architecture) {
    fail(CUDA_ERROR_INVALID_PTX,
         concat("the PTX is for sm_", facts.ptx_target, ", and the device is sm_", architecture));
  }
  if (facts.shared_bytes > default_shared_bytes) {
    fail(CUDA_ERROR_INVALID_PTX, concat("kernel '", facts.name, "' uses too much shared data: ", facts.shared_bytes,
                                        " static bytes, of at most ", default_shared_bytes));
  }
  const Dim3& bound = facts.required_threads[0] != 0 ? facts.required_threads : facts.max_threads;
  const int threads = static_cast<int>(bound[0] * bound[1] * bound[2]);
  const auto set = [&](CUfunction_attribute attribute, auto value) { attributes[attribute] = static_cast<int>(value); };
  set(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, threads != 0 ? std::min(threads, max_block_threads) : max_block_threads);
  set(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, facts.shared_bytes);
  set(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, facts.const_bytes);
  set(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, facts.local_bytes);
  set(CU_FUNC_ATTRIBUTE_NUM_REGS, facts.registers);
  set(CU_FUNC_ATTRIBUTE_PTX_VERSION, facts.ptx_target);
  set(CU_FUNC_ATTRIBUTE_BINARY_VERSION, architecture);
  set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, default_shared_bytes - facts.shared_bytes);
  set(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, CU_SHAREDMEM_CARVEOUT_DEFAULT);
  set(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, facts.explicit_cluster);
  std::copy_n(facts.required_cluster.begin(), 3, &attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH]);
}

Dim3 Function::required_cluster() const {
  Dim3 shape;
  std::copy_n(&attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH], 3, shape.begin());
  return shape;
}

Function& Function::on(int device) {
  Code& code = find<Code>(code_id);
  Code& instance = code.on(device);
  return &instance == &code ? *this : find<Function>(function_named(instance, info().name.c_str()).value);
}

Code& Code::on(int device) {
  if (home && home != device) {
    fail(CUDA_ERROR_INVALID_HANDLE, concat("the code was loaded for device ", *home, ", not for device ", device));
  }
  if (ptx.empty()) return *this;
  if (!instances.contains(device)) {
    std::vector<Unit> units;
    for (const std::string& text : ptx) units.push_back({text});
    const auto instance = std::make_shared<Code>();
    instance->module = instances.empty() ? module : Module::load(units);
    instance->home = device;
    list_functions(*instance);
    instances[device] = instance;
  }
  return *instances[device];
}

Code::~Code() {
  for (const auto& [address, range] : variables) range->end_life();
}

CUPOLA_API(cuModuleLoadDataEx, 2010, CUmodule* module, const void* image, unsigned count, CUjit_option* options,
           void** values) {
  require(module != nullptr);
  *module = load(current_context().root, measure_image(image), JitLog(count, options, values));
}

CUPOLA_API(cuModuleLoadData, 2000, CUmodule* module, const void* image) {
  cuModuleLoadDataEx_2010(module, image, 0, nullptr, nullptr);
}

CUPOLA_API(cuModuleLoadFatBinary, 2000, CUmodule* module, const void* image) { cuModuleLoadData_2000(module, image); }

CUPOLA_API(cuModuleLoad, 2000, CUmodule* module, const char* path) {
  require(module != nullptr);
  *module = load(current_context().root, read_file(path), JitLog(0, nullptr, nullptr));
}

CUPOLA_API(cuModuleUnload, 2000, CUmodule module) {
  Code& code = find<Code>(module);
  require(code.owner != nullptr, CUDA_ERROR_NOT_PERMITTED);
  unload(code);
}

CUPOLA_API(cuModuleGetLoadingMode, 11070, CUmoduleLoadingMode* mode) { at(mode) = CU_MODULE_LAZY_LOADING; }

CUPOLA_API(cuModuleGetFunction, 2000, CUfunction* function, CUmodule module, const char* name) {
  at(function) = function_named(find<Code>(module), name);
}

CUPOLA_API(cuModuleGetFunctionCount, 12040, unsigned* count, CUmodule module) {
  at(count) = find<Code>(module).functions.size();
}

CUPOLA_API(cuModuleEnumerateFunctions, 12040, CUfunction* functions, unsigned count, CUmodule module) {
  enumerate(find<Code>(module), functions, count);
}

CUPOLA_API(cuModuleGetGlobal, 3020, CUdeviceptr* address, std::size_t* size, CUmodule module, const char* name) {
  get_variable(find<Code>(module), name, address, size);
}

CUPOLA_API(cuLibraryLoadData, 12000, CUlibrary* library, const void* image, CUjit_option* options, void** values,
           unsigned count, CUlibraryOption*, void**, unsigned) {
  require(library != nullptr);
  *library = load(nullptr, measure_image(image), JitLog(count, options, values));
}

CUPOLA_API(cuLibraryLoadFromFile, 12000, CUlibrary* library, const char* path, CUjit_option* options, void** values,
           unsigned count, CUlibraryOption*, void**, unsigned) {
  require(library != nullptr);
  *library = load(nullptr, read_file(path), JitLog(count, options, values));
}

CUPOLA_API(cuLibraryUnload, 12000, CUlibrary library) {
  library_of(library);
  wait_for(unfinished_work(nullptr));  // As NVIDIA's driver does.
  unload(library_of(library));
}

CUPOLA_API(cuLibraryGetKernel, 12000, CUkernel* kernel, CUlibrary library, const char* name) {
  at(kernel) = function_named(library_of(library), name);
}

CUPOLA_API(cuLibraryGetKernelCount, 12040, unsigned* count, CUlibrary library) {
  at(count) = library_of(library).functions.size();
}

CUPOLA_API(cuLibraryEnumerateKernels, 12040, CUkernel* kernels, unsigned count, CUlibrary library) {
  enumerate(library_of(library), kernels, count);
}

CUPOLA_API(cuLibraryGetModule, 12000, CUmodule* module, CUlibrary library) {
  at(module) = library_of(library).on(current_context().device).handle();
}

CUPOLA_API(cuLibraryGetGlobal, 12000, CUdeviceptr* address, std::size_t* size, CUlibrary library, const char* name) {
  get_variable(library_of(library).on(current_context().device), name, address, size);
}

CUPOLA_API(cuLibraryGetManaged, 12000, CUdeviceptr* address, std::size_t* size, CUlibrary library, const char* name) {
  get_variable(library_of(library), name, address, size, true);
}

CUPOLA_API(cuFuncGetAttribute, 2020, int* value, CUfunction_attribute attribute, CUfunction function) {
  require(attribute < CU_FUNC_ATTRIBUTE_MAX);
  at(value) = function_in_use(function)[attribute];
}

CUPOLA_API(cuFuncSetAttribute, 9000, CUfunction function, CUfunction_attribute attribute, int value) {
  set_attribute(function_in_use(function), attribute, value);
}

// Both are preferences about hardware that the CPU device does not have.
CUPOLA_API(cuFuncSetSharedMemConfig, 4020, CUfunction function, CUsharedconfig) { find<Function>(function); }

CUPOLA_API(cuFuncSetCacheConfig, 3000, CUfunction function, CUfunc_cache config) {
  find<Function>(function);
  require(config <= CU_FUNC_CACHE_PREFER_EQUAL);
}

CUPOLA_API(cuFuncGetModule, 11000, CUmodule* module, CUfunction function) {
  at(module) = Object::Handle{find<Function>(function).code_id};
}

CUPOLA_API(cuFuncGetName, 12030, const char** name, CUfunction function) {
  require(function != nullptr);
  at(name) = find<Function>(function).info().name.c_str();
}

CUPOLA_API(cuFuncGetParamInfo, 12040, CUfunction function, std::size_t index, std::size_t* offset, std::size_t* size) {
  const auto& parameters = find<Function>(function).info().parameters;
  require(index < parameters.size());
  give(offset, parameters[index].offset);
  give(size, parameters[index].size);
}

CUPOLA_API(cuFuncLoad, 12040, CUfunction function) { find<Function>(function); }

CUPOLA_API(cuFuncIsLoaded, 12040, CUfunctionLoadingState* state, CUfunction function) {
  find<Function>(function);
  at(state) = CU_FUNCTION_LOADING_STATE_LOADED;
}

CUPOLA_API(cuKernelGetFunction, 12000, CUfunction* function, CUkernel kernel) {
  at(function) = find<Function>(kernel).on(current_context().device).handle();
}

CUPOLA_API(cuKernelGetLibrary, 12050, CUlibrary* library, CUkernel kernel) {
  at(library) = library_of(Object::Handle{find<Function>(kernel).code_id}).handle();
}

CUPOLA_API(cuKernelGetAttribute, 12000, int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
  check_device(device);
  cuFuncGetAttribute_2020(value, attribute, find<Function>(kernel).on(device).handle());
}

CUPOLA_API(cuKernelSetAttribute, 12000, CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
  check_device(device);
  set_attribute(find<Function>(kernel).on(device), attribute, value);
}

CUPOLA_API(cuKernelSetCacheConfig, 12000, CUkernel kernel, CUfunc_cache config, CUdevice device) {
  check_device(device);
  cuFuncSetCacheConfig_3000(as_function(kernel), config);
}

CUPOLA_API(cuKernelGetName, 12030, const char** name, CUkernel kernel) {
  require(kernel != nullptr);
  cuFuncGetName_12030(name, as_function(kernel));
}

CUPOLA_API(cuKernelGetParamInfo, 12040, CUkernel kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
  cuFuncGetParamInfo_12040(as_function(kernel), index, offset, size);
}

CUPOLA_API(cuLinkCreate, 6050, unsigned count, CUjit_option* options, void** values, CUlinkState* state) {
  require(state != nullptr);
  *state = std::make_shared<Linker>(current_context(), JitLog(count, options, values))->publish();
}

CUPOLA_API(cuLinkAddData, 6050, CUlinkState state, CUjitInputType type, void* data, std::size_t size, const char* name,
           unsigned, CUjit_option*, void**) {
  share(find<Linker>(state))->add(type, {&at(static_cast<char*>(data)), size}, name);
}

CUPOLA_API(cuLinkAddFile, 6050, CUlinkState state, CUjitInputType type, const char* path, unsigned, CUjit_option*,
           void**) {
  share(find<Linker>(state))->add(type, read_file(path), path);
}

CUPOLA_API(cuLinkComplete, 5050, CUlinkState state, void** image, std::size_t* size) {
  const auto linker = share(find<Linker>(state));
  linker->log.during([&] { link(std::vector(linker->units)); });
  linker->result = image_of_units(linker->units);
  give(image, linker->result.data());
  give(size, linker->result.size());
}

CUPOLA_API(cuLinkDestroy, 5050, CUlinkState state) { find<Linker>(state).retire(); }

}  // namespace cupola::cpu::api
