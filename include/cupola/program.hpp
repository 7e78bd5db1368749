// Compiling CUDA C++ (NVRTC), PTX (the linker) and NVVM IR (libNVVM) at run time.
#pragma once

#include "cupola/linker.hpp"

namespace cupola {

enum class SourceType { cxx, ptx, nvvm };
enum class PchStatus { created, not_attempted, failed };

/// Each option is the compiler's flag of that name. One that is unset, empty or false is left to the compiler.
struct ProgramOptions {
  std::string name = "default_program";
  /// "sm_90" or "compute_90". The default is the current device's.
  std::string arch;
  std::optional<bool> relocatable_device_code;
  bool extensible_whole_program = false;
  bool debug = false;
  bool lineinfo = false;
  std::optional<bool> device_code_optimize;
  std::vector<std::string> ptxas_options;
  std::optional<int> max_register_count;
  std::optional<bool> ftz;
  std::optional<bool> prec_sqrt;
  std::optional<bool> prec_div;
  std::optional<bool> fma;
  bool use_fast_math = false;
  bool extra_device_vectorization = false;
  bool link_time_optimization = false;
  bool gen_opt_lto = false;
  /// "NAME" or "NAME=value".
  std::vector<std::string> define_macro;
  std::vector<std::string> undefine_macro;
  /// Searched before the CUDA headers, which are found without being named.
  std::vector<std::string> include_path;
  bool use_bundled_headers = false;
  std::vector<std::string> pre_include;
  bool no_source_include = false;
  std::string std;
  std::optional<bool> builtin_move_forward;
  std::optional<bool> builtin_initializer_list;
  bool disable_warnings = false;
  bool restrict = false;
  bool device_as_default_execution_space = false;
  bool device_int128 = false;
  std::string optimization_info;
  bool no_display_error_number = false;
  std::vector<int> diag_error;
  std::vector<int> diag_suppress;
  std::vector<int> diag_warn;
  std::optional<bool> brief_diagnostics;
  std::string time;
  std::optional<int> split_compile;
  bool fdevice_syntax_only = false;
  bool minimal = false;
  bool no_cache = false;
  std::string fdevice_time_trace;
  bool device_float128 = false;
  std::string frandom_seed;
  std::string ofast_compile;
  bool pch = false;
  std::string create_pch;
  std::string use_pch;
  std::string pch_dir;
  std::optional<bool> pch_verbose;
  std::optional<bool> pch_messages;
  std::optional<bool> instantiate_templates_in_pch;
  /// Further NVVM IR modules, as pairs of name and code.
  std::vector<std::pair<std::string, std::string>> extra_sources;
  bool use_libdevice = false;
  bool numba_debug = false;
  /// Passed to NVRTC as they are, after all others.
  std::vector<std::string> extra_flags;

  /// The options as `backend` (NVRTC or libNVVM) takes them. Throws when one that is set means nothing to it.
  std::vector<std::string> flags(CompilerBackend backend, std::optional<CodeType> target = {}) const;
};

namespace detail {
struct ProgramState;
}

/// Failures are `CompileError`s that carry the log. With `arch` given, compiling needs neither driver nor device.
class Program : public detail::Handle<Program, void*, detail::ProgramState> {
 public:
  static constexpr const char* kind = "Program";
  Program() = default;
  explicit Program(std::string code, SourceType type = SourceType::cxx, ProgramOptions options = {});

  /// The target is `cubin`, `ptx` or `ltoir`. `name_expressions` instantiate templates for `ObjectCode::get_kernel`.
  ObjectCode compile(CodeType target = CodeType::cubin, const std::vector<std::string>& name_expressions = {}) const;

  CompilerBackend backend() const;
  /// The compiler's own handle, as of the last compilation.
  void* handle() const;
  /// What the last compilation printed.
  std::string log() const;
  /// Unset unless the last compilation was asked for a precompiled header.
  std::optional<PchStatus> pch_status() const;
};

}  // namespace cupola
