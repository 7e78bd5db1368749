#include "cupola/program.hpp"

#include <mutex>

#include "core/release.hpp"
#include "core/toolchain/headers.hpp"
#include "core/toolchain/locked_state.hpp"
#include "core/toolchain/nvvm_unit.hpp"
#include "core/toolchain/options.hpp"
#include "core/toolchain/source_text.hpp"
#include "driver/cpu_device.hpp"
#include "driver/nvrtc.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace cupola {

/// A source and the compiler for its language.
struct detail::ProgramState {
  virtual ~ProgramState() = default;
  virtual CompilerBackend backend() const = 0;
  /// Starts afresh, since the compilers keep the names and the failure of an earlier run.
  virtual void open() = 0;
  virtual ObjectCode compile(CodeType target, const std::vector<std::string>& name_expressions) = 0;

  std::string code;
  ProgramOptions options;

  std::mutex mutex;
  void* handle = nullptr;
  std::string log;
  std::optional<PchStatus> pch_status;
};

namespace {

void drop_terminator(std::string& text) { text.resize(text.find_last_not_of('\0') + 1); }

class CxxProgram final : public detail::ProgramState {
 public:
  ~CxxProgram() override { destroy(); }
  CompilerBackend backend() const override { return CompilerBackend::nvrtc; }

  void open() override { create(code, {}); }

  ObjectCode compile(CodeType target, const std::vector<std::string>& name_expressions) override {
    check_target(SourceType::cxx, target);
    run(target, name_expressions);
    if (options.pch || !options.create_pch.empty()) {
      if (ask_pch_status() == NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED && enlarge_pch_heap())
        run(target, name_expressions);
      const nvrtcResult status = ask_pch_status();
      pch_status = status == NVRTC_SUCCESS                         ? PchStatus::created
                   : status == NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED ? PchStatus::not_attempted
                                                                   : PchStatus::failed;
    }
    SymbolMapping symbols;
    for (const std::string& expression : name_expressions) {
      const char* symbol = nullptr;
      CUPOLA_NVRTC_CALL(nvrtcGetLoweredName, raw_, expression.c_str(), &symbol);
      symbols.emplace_back(expression, symbol);
    }
    return {target, output(target), options.name, std::move(symbols)};
  }

 private:
  void destroy() noexcept {
    if (raw_) release("a program", [&] { CUPOLA_NVRTC_CALL(nvrtcDestroyProgram, &raw_); });
  }

  static std::vector<std::string> flags_for(const ProgramOptions& options, CodeType target) {
    if (target == CodeType::cubin && options.link_time_optimization) {
      throw std::invalid_argument("link_time_optimization yields no cubin: compile to \"ltoir\" and use a Linker");
    }
    std::vector<std::string> flags = options.flags(CompilerBackend::nvrtc, target);
    if (target == CodeType::cubin && !options.debug && !options.lineinfo && wants_line_info()) {
      flags.emplace_back("--generate-line-info");
    }
    const std::vector<std::string> folders = driver::include_folders();
    if (folders.empty() && options.use_bundled_headers) {
      throw LibraryNotFoundError("the CUDA headers were not found: install cupola[cu13] or cupola[cu12]");
    }
    for (const std::string& folder : folders) flags.push_back("--include-path=" + folder);
    return flags;
  }

  void create(const std::string& source, const std::map<std::string, std::string>& headers) {
    destroy();
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [name, text] : headers) {
      names.push_back(name.c_str());
      texts.push_back(text.c_str());
    }
    CUPOLA_NVRTC_CALL(nvrtcCreateProgram, &raw_, source.c_str(), expand_home(options.name).c_str(),
                      static_cast<int>(names.size()), texts.data(), names.data());
    handle = raw_;
  }

  nvrtcResult attempt(const std::vector<std::string>& flags, const std::vector<std::string>& name_expressions) {
    for (const std::string& expression : name_expressions) {
      CUPOLA_NVRTC_CALL(nvrtcAddNameExpression, raw_, expression.c_str());
    }
    const std::vector<const char*> words = c_strings(flags);
    return CUPOLA_NVRTC_TRY(nvrtcCompileProgram, raw_, static_cast<int>(words.size()), words.data());
  }

  void run(CodeType target, const std::vector<std::string>& name_expressions) {
    const HeaderSet headers(code, options);
    ProgramOptions settings = options;
    if (headers.mended_any()) {
      settings.pre_include = headers.pre_include();
      create(headers.source(), headers.texts());
    } else {
      open();
    }
    const nvrtcResult status = attempt(flags_for(settings, target), name_expressions);
    log = program_log(raw_);
    check(status, "nvrtcCompileProgram", raw_);
  }

  nvrtcResult ask_pch_status() const { return CUPOLA_NVRTC_TRY(nvrtcGetPCHCreateStatus, raw_); }

  bool enlarge_pch_heap() const {
    std::size_t size = 0;
    CUPOLA_NVRTC_CALL(nvrtcGetPCHHeapSizeRequired, raw_, &size);
    return CUPOLA_NVRTC_TRY(nvrtcSetPCHHeapSize, size) == NVRTC_SUCCESS;
  }

  std::string output(CodeType target) const {
    std::size_t size = 0;
    std::string bytes;
    if (target == CodeType::cubin) {
      CUPOLA_NVRTC_CALL(nvrtcGetCUBINSize, raw_, &size);
      bytes.resize(size);
      if (size) CUPOLA_NVRTC_CALL(nvrtcGetCUBIN, raw_, bytes.data());
    } else if (target == CodeType::ltoir) {
      CUPOLA_NVRTC_CALL(nvrtcGetLTOIRSize, raw_, &size);
      bytes.resize(size);
      if (size) CUPOLA_NVRTC_CALL(nvrtcGetLTOIR, raw_, bytes.data());
    } else {
      CUPOLA_NVRTC_CALL(nvrtcGetPTXSize, raw_, &size);
      bytes.resize(size);
      if (size) CUPOLA_NVRTC_CALL(nvrtcGetPTX, raw_, bytes.data());
      drop_terminator(bytes);
    }
    return bytes;
  }

  nvrtcProgram raw_ = nullptr;
};

class PtxProgram final : public detail::ProgramState {
 public:
  CompilerBackend backend() const override { return Linker::which_backend(); }

  void open() override {
    linker_ = Linker({ObjectCode(CodeType::ptx, code, options.name)}, linker_options_for(options));
    handle = linker_.handle();
  }

  ObjectCode compile(CodeType target, const std::vector<std::string>&) override {
    if (target == CodeType::ptx) return {target, code, options.name};
    check_target(SourceType::ptx, target);
    open();
    ObjectCode result = linker_.link(target);
    log = linker_.info_log();
    return result;
  }

 private:
  Linker linker_;
};

class NvvmProgram final : public detail::ProgramState {
 public:
  CompilerBackend backend() const override { return CompilerBackend::nvvm; }

  void open() override {
    handle = unit_.emplace().handle();
    add(options.name, code);
    for (const auto& [name, source] : options.extra_sources) add(name, source);
    if (options.use_libdevice) unit_->add_libdevice();
  }

  ObjectCode compile(CodeType target, const std::vector<std::string>&) override {
    if (target == CodeType::cubin) {
      return Linker({compile(CodeType::ptx, {})}, {.name = options.name, .arch = options.arch}).link();
    }
    check_target(SourceType::nvvm, target);
    const std::vector<std::string> flags = options.flags(backend(), target);
    open();
    std::string bytes = unit_->compile(flags);
    log = program_log(unit_->handle());
    if (target == CodeType::ptx) drop_terminator(bytes);
    return {target, std::move(bytes), options.name};
  }

 private:
  void add(const std::string& name, const std::string& source) {
    const bool is_bitcode = source.starts_with("BC\xC0\xDE") || source.starts_with("\xDE\xC0\x17\x0B");
    const std::string module = is_bitcode ? source : source_text(source, name);
    if (module.empty()) throw std::invalid_argument(concat("the NVVM module '", name, "' is empty"));
    unit_->add(module, name);
  }

  std::optional<NvvmUnit> unit_;
};

}  // namespace

Program::Program(std::string code, SourceType type, ProgramOptions options) {
  check_options(type, options);
  if (type == SourceType::cxx) {
    state_ = std::make_shared<CxxProgram>();
    code = source_text(code, options.name);
  } else if (type == SourceType::ptx) {
    state_ = std::make_shared<PtxProgram>();
    code = ptx_text(code, options.name);
  } else {
    state_ = std::make_shared<NvvmProgram>();
  }
  state_->code = std::move(code);
  state_->options = std::move(options);
  raw_ = state_.get();
}

ObjectCode Program::compile(CodeType target, const std::vector<std::string>& name_expressions) const {
  const LockedState shared(state_, kind);
  shared->pch_status.reset();
  return shared->compile(target, name_expressions);
}

CompilerBackend Program::backend() const { return state().backend(); }

void* Program::handle() const {
  const LockedState shared(state_, kind);
  if (!shared->handle) shared->open();
  return shared->handle;
}

std::string Program::log() const { return LockedState(state_, kind)->log; }

std::optional<PchStatus> Program::pch_status() const { return LockedState(state_, kind)->pch_status; }

}  // namespace cupola
