#include "cupola/linker.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/release.hpp"
#include "core/toolchain/image.hpp"
#include "core/toolchain/options.hpp"
#include "core/toolchain/symbols.hpp"
#include "driver/driver.hpp"
#include "driver/nvjitlink.hpp"
#include "support/text.hpp"

namespace cupola {

/// One run of a linking library.
struct detail::LinkerState {
  virtual ~LinkerState() = default;
  virtual void* handle() const = 0;
  /// PTX ends with a NUL, which `image` counts.
  virtual void add(CodeType type, std::string& image, const char* name) = 0;
  virtual std::string complete() = 0;
  virtual std::string error_log() const = 0;
  virtual std::string info_log() const = 0;

  std::vector<ObjectCode> inputs;
  LinkerOptions options;
  /// Symbols that are defined twice. nvJitLink only prints these, and then drops a definition or crashes.
  std::string clashes;
  std::mutex mutex;
  ObjectCode result;
};

namespace {

class JitLinkRun final : public detail::LinkerState {
 public:
  explicit JitLinkRun(const LinkerOptions& options) {
    const std::vector<std::string> flags = options.flags();
    std::vector<const char*> words = c_strings(flags);
    const nvJitLinkResult status = CUPOLA_NVJITLINK_TRY(nvJitLinkCreate, &link_.raw, words.size(), words.data());
    if (status != NVJITLINK_SUCCESS) check(status, concat("nvJitLinkCreate(", join(flags, " "), ")"), link_.raw);
  }

  void* handle() const override { return link_.raw; }

  void add(CodeType type, std::string& image, const char* name) override {
    constexpr nvJitLinkInputType types[] = {NVJITLINK_INPUT_CUBIN,  NVJITLINK_INPUT_PTX,    NVJITLINK_INPUT_LTOIR,
                                            NVJITLINK_INPUT_FATBIN, NVJITLINK_INPUT_OBJECT, NVJITLINK_INPUT_LIBRARY};
    check(CUPOLA_NVJITLINK_TRY(nvJitLinkAddData, link_.raw, types[static_cast<int>(type)], image.data(), image.size(),
                               name),
          "nvJitLinkAddData", link_.raw);
  }

  std::string complete() override {
    check(CUPOLA_NVJITLINK_TRY(nvJitLinkComplete, link_.raw), "nvJitLinkComplete", link_.raw);
    std::size_t size = 0;
    std::string code;
    if (options.ptx) {
      check(CUPOLA_NVJITLINK_TRY(nvJitLinkGetLinkedPtxSize, link_.raw, &size), "nvJitLinkGetLinkedPtx", link_.raw);
      code.resize(size);
      CUPOLA_NVJITLINK_CALL(nvJitLinkGetLinkedPtx, link_.raw, code.data());
      code.resize(code.find_last_not_of('\0') + 1);
    } else {
      check(CUPOLA_NVJITLINK_TRY(nvJitLinkGetLinkedCubinSize, link_.raw, &size), "nvJitLinkGetLinkedCubin", link_.raw);
      code.resize(size);
      CUPOLA_NVJITLINK_CALL(nvJitLinkGetLinkedCubin, link_.raw, code.data());
    }
    return code;
  }

  std::string error_log() const override { return cupola::error_log(link_.raw); }
  std::string info_log() const override { return cupola::info_log(link_.raw); }

 private:
  /// A member of its own, so that a constructor that throws destroys it too.
  struct Link {
    ~Link() {
      if (raw) release("a linker", [&] { CUPOLA_NVJITLINK_CALL(nvJitLinkDestroy, &raw); });
    }
    nvJitLinkHandle raw = nullptr;
  } link_;
};

class DriverLinkRun final : public detail::LinkerState {
 public:
  explicit DriverLinkRun(const LinkerOptions& options) : context_(Device().context()) {
    if (options.link_time_optimization || options.ptx || !options.ptxas_options.empty()) {
      driver::open_library(driver::Library::nvjitlink);  // It throws, and says how to install the library.
    }
    set(CU_JIT_ERROR_LOG_BUFFER, reinterpret_cast<std::uintptr_t>(errors_));
    set(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, sizeof errors_ - 1);
    set(CU_JIT_INFO_LOG_BUFFER, reinterpret_cast<std::uintptr_t>(notes_));
    set(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, sizeof notes_ - 1);
    if (!options.arch.empty()) set(CU_JIT_TARGET, target_of(real_arch(options.arch)));
    if (options.max_register_count) set(CU_JIT_MAX_REGISTERS, *options.max_register_count);
    if (options.optimization_level) set(CU_JIT_OPTIMIZATION_LEVEL, *options.optimization_level);
    if (options.verbose) set(CU_JIT_LOG_VERBOSE, 1);
    if (options.debug) set(CU_JIT_GENERATE_DEBUG_INFO, 1);
    if (options.lineinfo) set(CU_JIT_GENERATE_LINE_INFO, 1);
    const ContextScope scope(context_);
    CUPOLA_CALL(cuLinkCreate, keys_.size(), keys_.data(), values_.data(), &raw_);
  }
  ~DriverLinkRun() override { CUPOLA_RELEASE(cuLinkDestroy, raw_); }

  void* handle() const override { return raw_; }

  void add(CodeType type, std::string& image, const char* name) override {
    constexpr CUjitInputType types[] = {CU_JIT_INPUT_CUBIN,     CU_JIT_INPUT_PTX,    CU_JIT_INPUT_NVVM,
                                        CU_JIT_INPUT_FATBINARY, CU_JIT_INPUT_OBJECT, CU_JIT_INPUT_LIBRARY};
    const ContextScope scope(context_);
    check_step(CUPOLA_TRY(cuLinkAddData, raw_, types[static_cast<int>(type)], image.data(), image.size(), name, 0,
                          nullptr, nullptr),
               "cuLinkAddData");
  }

  std::string complete() override {
    const ContextScope scope(context_);
    void* code = nullptr;
    std::size_t size = 0;
    check_step(CUPOLA_TRY(cuLinkComplete, raw_, &code, &size), "cuLinkComplete");
    return {static_cast<const char*>(code), size};
  }

  std::string error_log() const override { return errors_; }
  std::string info_log() const override { return notes_; }

 private:
  static std::uintptr_t target_of(const std::string& arch) {
    const std::uintptr_t family = arch.ends_with('a')   ? CU_COMPUTE_ACCELERATED_TARGET_BASE
                                  : arch.ends_with('f') ? CU_COMPUTE_FAMILY_TARGET_BASE
                                                        : 0;
    return family + std::strtoul(arch.c_str() + 3, nullptr, 10);
  }
  void set(CUjit_option key, std::uintptr_t value) {
    keys_.push_back(key);
    values_.push_back(reinterpret_cast<void*>(value));
  }
  void check_step(CUresult result, const char* call) const {
    if (result != CUDA_SUCCESS) throw LinkError(DriverError(result, call).what(), errors_, result);
  }

  Context context_;
  CUlinkState raw_ = nullptr;
  std::vector<CUjit_option> keys_;
  std::vector<void*> values_;
  char errors_[1 << 14] = {};
  char notes_[1 << 14] = {};
};

}  // namespace

CompilerBackend Linker::which_backend() {
  return driver::has_library(driver::Library::nvjitlink) ? CompilerBackend::nvjitlink : CompilerBackend::driver;
}

Linker::Linker(std::vector<ObjectCode> inputs, LinkerOptions options) {
  if (inputs.empty()) throw std::invalid_argument("a Linker needs at least one ObjectCode");
  options.link_time_optimization |= options.ptx || std::any_of(inputs.begin(), inputs.end(), [](const auto& input) {
                                      return input.type() == CodeType::ltoir;
                                    });
  const BlockingScope blocking;
  if (which_backend() == CompilerBackend::nvjitlink) {
    state_ = std::make_shared<JitLinkRun>(options);
  } else {
    state_ = std::make_shared<DriverLinkRun>(options);
  }
  raw_ = state_->handle();
  std::map<std::string, std::string> definers;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ObjectCode& input = inputs[i];
    std::string image = checked_image(input);
    const std::string label = input.name().empty() ? concat("input_", i) : input.name();
    for (const std::string& symbol : inputs.size() > 1 ? strong_definitions(image) : std::set<std::string>()) {
      const auto [first, is_new] = definers.try_emplace(symbol, label);
      if (is_new) continue;
      state_->clashes +=
          concat("Multiple definition of '", symbol, "' in '", label, "', first defined in '", first->second, "'\n");
    }
    if (input.type() == CodeType::ptx) image += '\0';
    if (state_->clashes.empty()) state_->add(input.type(), image, label.c_str());
  }
  state_->inputs = std::move(inputs);
  state_->options = std::move(options);
}

ObjectCode Linker::link(CodeType target) const {
  if (target != CodeType::cubin && target != CodeType::ptx) {
    throw std::invalid_argument(concat("Unsupported target type: ", to_string(target), " (use cubin or ptx)"));
  }
  const Linker kept = *this;
  detail::LinkerState& run = kept.state();
  if (!run.clashes.empty()) throw LinkError("the inputs cannot be linked", run.clashes, NVJITLINK_ERROR_INVALID_INPUT);
  if (run.options.ptx != (target == CodeType::ptx)) {
    LinkerOptions options = run.options;
    options.ptx = !options.ptx;
    return Linker(run.inputs, std::move(options)).link(target);
  }
  const BlockingScope blocking;
  const std::lock_guard lock(run.mutex);
  if (!run.result) {
    SymbolMapping symbols;
    for (const ObjectCode& input : run.inputs) {
      symbols.insert(symbols.end(), input.symbol_mapping().begin(), input.symbol_mapping().end());
    }
    run.result = ObjectCode(target, run.complete(), run.options.name, std::move(symbols));
  }
  return run.result;
}

std::string Linker::error_log() const {
  const std::lock_guard lock(state().mutex);
  return state_->clashes + state_->error_log();
}

std::string Linker::info_log() const {
  const std::lock_guard lock(state().mutex);
  return state_->info_log();
}

}  // namespace cupola
