#include "cupola/linker.hpp"

#include <algorithm>
#include <mutex>

#include "core/toolchain/image.hpp"
#include "core/toolchain/jit_link.hpp"
#include "core/toolchain/link_conflicts.hpp"
#include "core/toolchain/locked_state.hpp"
#include "core/toolchain/options.hpp"
#include "driver/compiler_call.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {

/// One run of a linking library.
struct detail::LinkerState {
  virtual ~LinkerState() = default;
  virtual void* handle() const = 0;
  virtual void add(LinkInput& input) = 0;
  virtual std::string complete(CodeType target) = 0;
  virtual std::string error_log() const = 0;
  virtual std::string info_log() const = 0;

  /// A call's name with those of all inputs, for the failures that name none.
  std::string with_labels(std::string_view call) const {
    return concat(call, "('", join(images, "', '", [](const LinkInput& each) { return each.label; }), "')");
  }

  std::vector<ObjectCode> inputs;
  /// The linker points into these until it is destroyed.
  std::vector<LinkInput> images;
  LinkerOptions options;
  std::string conflicts;
  std::mutex mutex;
  ObjectCode result;
};

namespace {

class JitLinkRun final : public detail::LinkerState {
 public:
  explicit JitLinkRun(const LinkerOptions& options) : link_(options.flags()) {}

  void* handle() const override { return link_.handle(); }
  void add(LinkInput& input) override { link_.add(input.type, input.image, input.label.c_str()); }

  std::string complete(CodeType target) override { return link_.complete(target, with_labels("nvJitLinkComplete")); }

  std::string error_log() const override { return cupola::error_log(link_.handle()); }
  std::string info_log() const override { return cupola::info_log(link_.handle()); }

 private:
  JitLink link_;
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

  void add(LinkInput& input) override {
    constexpr CUjitInputType types[] = {CU_JIT_INPUT_CUBIN,     CU_JIT_INPUT_PTX,    CU_JIT_INPUT_NVVM,
                                        CU_JIT_INPUT_FATBINARY, CU_JIT_INPUT_OBJECT, CU_JIT_INPUT_LIBRARY};
    const ContextScope scope(context_);
    const driver::CompilerCall compiling;
    check_step(CUPOLA_TRY(cuLinkAddData, raw_, types[static_cast<int>(input.type)], input.image.data(),
                          input.image.size(), input.label.c_str(), 0, nullptr, nullptr),
               concat("cuLinkAddData('", input.label, "')"));
  }

  std::string complete(CodeType) override {
    const ContextScope scope(context_);
    const driver::CompilerCall compiling;
    void* code = nullptr;
    std::size_t size = 0;
    check_step(CUPOLA_TRY(cuLinkComplete, raw_, &code, &size), with_labels("cuLinkComplete"));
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
  void check_step(CUresult result, std::string_view call) const {
    if (result != CUDA_SUCCESS) throw LinkError(DriverError(result, call).what(), errors_, result);
  }

  Context context_;
  CUlinkState raw_ = nullptr;
  std::vector<CUjit_option> keys_;
  std::vector<void*> values_;
  char errors_[1 << 14] = {};
  char notes_[1 << 14] = {};
};

void require_nvjitlink(int needed, std::string_view what) {
  if (driver::library_version(driver::Library::nvjitlink) >= needed) return;
  throw LibraryNotFoundError(concat(what, " needs nvJitLink ", driver::version_text(needed), ", which is newer than ",
                                    driver::library_path(driver::Library::nvjitlink)));
}

/// nvJitLink would leave out of its result, without a word, all that is not LTO-IR.
void check_for_ltoir(const detail::LinkerState& run) {
  for (const LinkInput& input : run.images) {
    if (input.type != CodeType::ptx && input.type != CodeType::cubin) continue;
    throw std::invalid_argument(
        concat("'", input.label, "' is ", to_string(input.type), ", which cannot be linked to ltoir"));
  }
  if (!run.options.link_time_optimization) throw std::invalid_argument("linking to ltoir needs link_time_optimization");
  require_nvjitlink(13030, "linking to ltoir");
}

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
  if (options.incremental) require_nvjitlink(13020, "an incremental link");
  if (which_backend() == CompilerBackend::nvjitlink) {
    state_ = std::make_shared<JitLinkRun>(options);
  } else {
    state_ = std::make_shared<DriverLinkRun>(options);
  }
  raw_ = state_->handle();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ObjectCode& input = inputs[i];
    state_->images.push_back(
        {input.type(), input.label().empty() ? concat("input_", i) : input.label(), checked_image(input)});
    if (input.type() == CodeType::ptx) state_->images.back().image += '\0';
  }
  state_->conflicts = link_conflicts(state_->images, options);
  if (state_->conflicts.empty()) {
    for (LinkInput& input : state_->images) state_->add(input);
  }
  state_->inputs = std::move(inputs);
  state_->options = std::move(options);
}

ObjectCode Linker::link(CodeType target) const {
  if (target != CodeType::cubin && target != CodeType::ptx && target != CodeType::ltoir) {
    throw std::invalid_argument(concat("Unsupported target type: ", to_string(target), " (use cubin, ptx or ltoir)"));
  }
  const LockedState locked(state_, kind);
  detail::LinkerState& run = *locked;
  if (!run.conflicts.empty())
    throw LinkError("the inputs cannot be linked", run.conflicts, NVJITLINK_ERROR_INVALID_INPUT);
  if (target == CodeType::ltoir) check_for_ltoir(run);
  // A run of the library yields one result.
  if (run.options.ptx != (target == CodeType::ptx) || (run.result && run.result.type() != target)) {
    LinkerOptions options = run.options;
    options.ptx = target == CodeType::ptx;
    return Linker(run.inputs, std::move(options)).link(target);
  }
  if (!run.result) {
    SymbolMapping symbols;
    for (const ObjectCode& input : run.inputs) {
      symbols.insert(symbols.end(), input.symbol_mapping().begin(), input.symbol_mapping().end());
    }
    run.result = ObjectCode(target, run.complete(target), run.options.name, std::move(symbols));
  }
  return run.result;
}

std::string Linker::error_log() const {
  const LockedState run(state_, kind);
  return run->conflicts + run->error_log();
}

std::string Linker::info_log() const { return LockedState(state_, kind)->info_log(); }

}  // namespace cupola
