#include "cupola/program.hpp"

#include <mutex>

#include "core/release.hpp"
#include "core/toolchain/headers.hpp"
#include "core/toolchain/options.hpp"
#include "core/toolchain/source_text.hpp"
#include "driver/cpu_device.hpp"
#include "driver/nvrtc.hpp"
#include "driver/nvvm.hpp"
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

[[noreturn]] void refuse_target(CodeType target, const char* language, const char* possible) {
  throw std::invalid_argument(concat("Unsupported target_type=\"", to_string(target), "\" for code_type=\"", language,
                                     "\" (use ", possible, ")"));
}

class CxxProgram final : public detail::ProgramState {
 public:
  ~CxxProgram() override { destroy(); }
  CompilerBackend backend() const override { return CompilerBackend::nvrtc; }

  void open() override { create(code, {}); }

  ObjectCode compile(CodeType target, const std::vector<std::string>& name_expressions) override {
    if (target != CodeType::cubin && target != CodeType::ptx && target != CodeType::ltoir) {
      refuse_target(target, "c++", "cubin, ptx or ltoir");
    }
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
    CUPOLA_NVRTC_CALL(nvrtcCreateProgram, &raw_, source.c_str(), options.name.c_str(), static_cast<int>(names.size()),
                      texts.data(), names.data());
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
    open();
    nvrtcResult status = attempt(flags_for(options, target), name_expressions);
    if (status == NVRTC_ERROR_COMPILATION) {  // Perhaps only because of how a header was saved.
      HeaderSet headers(options.include_path);
      ProgramOptions mended = options;
      for (std::string& name : mended.pre_include) name = headers.add(name, ".");
      const std::string source =
          headers.resolve_includes(code, options.no_source_include ? "" : folder_of(options.name));
      if (headers.mended_any()) {
        create(source, headers.texts());
        status = attempt(flags_for(mended, target), name_expressions);
      }
    }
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
    if (target != CodeType::cubin) refuse_target(target, "ptx", "cubin or ptx");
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
  ~NvvmProgram() override { destroy(); }
  CompilerBackend backend() const override { return CompilerBackend::nvvm; }

  void open() override {
    destroy();
    CUPOLA_NVVM_CALL(nvvmCreateProgram, &raw_);
    handle = raw_;
    add(options.name, code);
    for (const auto& [name, source] : options.extra_sources) add(name, source);
    if (options.use_libdevice) {
      const std::string libdevice = read_file(driver::libdevice_path());
      CUPOLA_NVVM_CALL(nvvmLazyAddModuleToProgram, raw_, libdevice.data(), libdevice.size(), "libdevice");
    }
  }

  ObjectCode compile(CodeType target, const std::vector<std::string>&) override {
    if (target == CodeType::cubin) {
      return Linker({compile(CodeType::ptx, {})}, {.name = options.name, .arch = options.arch}).link();
    }
    if (target != CodeType::ptx && target != CodeType::ltoir) refuse_target(target, "nvvm", "cubin, ptx or ltoir");
    const std::vector<std::string> flags = options.flags(backend(), target);
    std::vector<const char*> words = c_strings(flags);
    const int count = static_cast<int>(words.size());
    open();
    check(CUPOLA_NVVM_TRY(nvvmVerifyProgram, raw_, count, words.data()), "nvvmVerifyProgram", raw_);
    check(CUPOLA_NVVM_TRY(nvvmCompileProgram, raw_, count, words.data()), "nvvmCompileProgram", raw_);
    log = program_log(raw_);
    std::size_t size = 0;
    CUPOLA_NVVM_CALL(nvvmGetCompiledResultSize, raw_, &size);
    std::string bytes(size, '\0');
    CUPOLA_NVVM_CALL(nvvmGetCompiledResult, raw_, bytes.data());
    if (target == CodeType::ptx) drop_terminator(bytes);
    return {target, std::move(bytes), options.name};
  }

 private:
  void destroy() noexcept {
    if (raw_) release("a program", [&] { CUPOLA_NVVM_CALL(nvvmDestroyProgram, &raw_); });
  }

  void add(const std::string& name, const std::string& source) {
    const bool is_bitcode = source.starts_with("BC\xC0\xDE") || source.starts_with("\xDE\xC0\x17\x0B");
    const std::string module = is_bitcode ? source : clean_source(source);
    if (module.empty()) throw std::invalid_argument(concat("the NVVM module '", name, "' is empty"));
    CUPOLA_NVVM_CALL(nvvmAddModuleToProgram, raw_, module.data(), module.size(), name.c_str());
  }

  nvvmProgram raw_ = nullptr;
};

}  // namespace

Program::Program(std::string code, SourceType type, ProgramOptions options) {
  if (type != SourceType::nvvm && !options.extra_sources.empty()) {
    throw std::invalid_argument("extra_sources is only supported for NVVM IR");
  }
  if (type == SourceType::cxx) {
    state_ = std::make_shared<CxxProgram>();
    code = clean_source(std::move(code));
  } else if (type == SourceType::ptx) {
    state_ = std::make_shared<PtxProgram>();
    code = clean_ptx(std::move(code));
  } else {
    state_ = std::make_shared<NvvmProgram>();
  }
  state_->code = std::move(code);
  state_->options = std::move(options);
  raw_ = state_.get();
}

ObjectCode Program::compile(CodeType target, const std::vector<std::string>& name_expressions) const {
  const Program kept = *this;
  detail::ProgramState& shared = kept.state();
  const BlockingScope blocking;
  const std::lock_guard lock(shared.mutex);
  shared.pch_status.reset();
  return shared.compile(target, name_expressions);
}

CompilerBackend Program::backend() const { return state().backend(); }

void* Program::handle() const {
  const Program kept = *this;
  detail::ProgramState& shared = kept.state();
  const BlockingScope blocking;
  const std::lock_guard lock(shared.mutex);
  if (!shared.handle) shared.open();
  return shared.handle;
}

std::string Program::log() const {
  const std::lock_guard lock(state().mutex);
  return state_->log;
}

std::optional<PchStatus> Program::pch_status() const {
  const std::lock_guard lock(state().mutex);
  return state_->pch_status;
}

}  // namespace cupola
