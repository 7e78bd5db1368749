#include "core/toolchain/options.hpp"

#include <algorithm>
#include <cstdlib>

#include "cupola/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

using Words = std::vector<std::string>;

/// What follows the flag, once for each time that it is given.
struct ValuesOf {
  const char* yes;
  const char* no;

  Words operator()(const bool* on) const { return *on ? Words{""} : Words{}; }
  Words operator()(const std::optional<bool>* on) const { return *on ? Words{**on ? yes : no} : Words{}; }
  Words operator()(const std::optional<int>* number) const { return *number ? Words{concat(**number)} : Words{}; }
  Words operator()(const std::string* text) const { return text->empty() ? Words{} : Words{*text}; }
  Words operator()(const Words* texts) const { return *texts; }
  Words operator()(const std::vector<int>* numbers) const {
    Words words;
    for (const int number : *numbers) words.push_back(concat(number));
    return words;
  }
};

void add_flags(Words& flags, const std::vector<Option>& rows) {
  for (const Option& row : rows) {
    if (!row.flag) continue;
    for (const std::string& value : std::visit(ValuesOf{"true", "false"}, row.field)) flags.push_back(row.flag + value);
  }
}

void expand_paths(ProgramOptions& options) {
  for (Words* paths : {&options.include_path, &options.pre_include}) {
    for (std::string& path : *paths) path = expand_home(path);
  }
  for (std::string* path :
       {&options.time, &options.fdevice_time_trace, &options.create_pch, &options.use_pch, &options.pch_dir}) {
    *path = expand_home(*path);
  }
}

Words nvrtc_flags(ProgramOptions options, std::optional<CodeType> target) {
  expand_paths(options);
  const bool needs_real_arch = options.arch.empty() || target == CodeType::cubin;
  Words flags{"-arch=" + (needs_real_arch ? real_arch(options.arch) : options.arch)};
  options.link_time_optimization |= target == CodeType::ltoir;
  add_flags(flags, rows_of(options));
  const auto names_arch = [](const std::string& flag) {
    return flag.starts_with("-arch") || flag.starts_with("--gpu-arch");
  };
  if (std::any_of(options.extra_flags.begin(), options.extra_flags.end(), names_arch)) flags.erase(flags.begin());
  if (options.device_code_optimize.value_or(false)) flags.emplace_back("--dopt=on");
  return flags;
}

Words nvvm_flags(ProgramOptions options, std::optional<CodeType> target) {
  Words flags{"-arch=" + virtual_arch(options.arch)};
  Words refused;
  for (const Option& row : rows_of(options)) {
    for (const std::string& value : std::visit(ValuesOf{"1", "0"}, row.field)) {
      if (!row.nvvm_flag) {
        refused.emplace_back(row.name);
        break;
      }
      if (*row.nvvm_flag) flags.push_back(row.nvvm_flag + value);
    }
  }
  if (!refused.empty()) {
    throw NvvmError(concat("these options are not supported by the NVVM backend: ", join(refused, ", ")), "");
  }
  if (options.device_code_optimize) flags.emplace_back(*options.device_code_optimize ? "-opt=3" : "-opt=0");
  if (target == CodeType::ltoir) flags.emplace_back("-gen-lto");
  return flags;
}

/// "90a" of "sm_90a" or "compute_90a".
std::string arch_number(const std::string& arch) {
  if (arch.empty()) return Device().arch();
  for (const std::string_view prefix : {"sm_", "compute_"}) {
    // nvJitLink crashes on a number of one digit.
    if (arch.starts_with(prefix) && std::atoi(arch.c_str() + prefix.size()) >= 10) return arch.substr(prefix.size());
  }
  throw std::invalid_argument(concat("arch must look like \"sm_90\" or \"compute_90\", not \"", arch, "\""));
}

}  // namespace

#define ROW(field, ...) {#field, &options.field, __VA_ARGS__}

std::vector<Option> rows_of(ProgramOptions& options) {
  return {
      ROW(name, nullptr, ""),
      ROW(arch, nullptr, ""),
      ROW(relocatable_device_code, "--relocatable-device-code="),
      ROW(extensible_whole_program, "--extensible-whole-program"),
      ROW(debug, "--device-debug", "-g"),
      ROW(lineinfo, "--generate-line-info", "-generate-line-info"),
      ROW(device_code_optimize, nullptr, ""),
      ROW(ptxas_options, "--ptxas-options="),
      ROW(max_register_count, "--maxrregcount="),
      ROW(ftz, "--ftz=", "-ftz="),
      ROW(prec_sqrt, "--prec-sqrt=", "-prec-sqrt="),
      ROW(prec_div, "--prec-div=", "-prec-div="),
      ROW(fma, "--fmad=", "-fma="),
      ROW(use_fast_math, "--use_fast_math"),
      ROW(extra_device_vectorization, "--extra-device-vectorization"),
      ROW(link_time_optimization, "--dlink-time-opt", ""),
      ROW(gen_opt_lto, "--gen-opt-lto"),
      ROW(define_macro, "--define-macro="),
      ROW(undefine_macro, "--undefine-macro="),
      ROW(include_path, "--include-path="),
      ROW(use_bundled_headers, nullptr),
      ROW(pre_include, "--pre-include="),
      ROW(no_source_include, "--no-source-include"),
      ROW(std, "--std="),
      ROW(builtin_move_forward, "--builtin-move-forward="),
      ROW(builtin_initializer_list, "--builtin-initializer-list="),
      ROW(disable_warnings, "--disable-warnings"),
      ROW(restrict, "--restrict"),
      ROW(device_as_default_execution_space, "--device-as-default-execution-space"),
      ROW(device_int128, "--device-int128"),
      ROW(optimization_info, "--optimization-info="),
      ROW(no_display_error_number, "--no-display-error-number"),
      ROW(diag_error, "--diag-error="),
      ROW(diag_suppress, "--diag-suppress="),
      ROW(diag_warn, "--diag-warn="),
      ROW(brief_diagnostics, "--brief-diagnostics="),
      ROW(time, "--time="),
      ROW(split_compile, "--split-compile="),
      ROW(fdevice_syntax_only, "--fdevice-syntax-only"),
      ROW(minimal, "--minimal"),
      ROW(no_cache, "--no-cache", ""),
      ROW(fdevice_time_trace, "--fdevice-time-trace=", ""),
      ROW(device_float128, "--device-float128", ""),
      ROW(frandom_seed, "--frandom-seed=", ""),
      ROW(ofast_compile, "--Ofast-compile=", ""),
      ROW(pch, "--pch", ""),
      ROW(create_pch, "--create-pch=", ""),
      ROW(use_pch, "--use-pch=", ""),
      ROW(pch_dir, "--pch-dir=", ""),
      ROW(pch_verbose, "--pch-verbose=", ""),
      ROW(pch_messages, "--pch-messages=", ""),
      ROW(instantiate_templates_in_pch, "--instantiate-templates-in-pch=", ""),
      ROW(use_libdevice, nullptr, ""),
      ROW(numba_debug, "--numba-debug", "-numba-debug"),
      ROW(extra_flags, ""),
  };
}

std::vector<Option> rows_of(LinkerOptions& options) {
  return {
      ROW(name, nullptr),
      ROW(arch, nullptr),
      ROW(max_register_count, "-maxrregcount="),
      ROW(time, "-time"),
      ROW(verbose, "-verbose"),
      ROW(link_time_optimization, "-lto"),
      ROW(ptx, "-ptx"),
      ROW(optimization_level, "-O"),
      ROW(debug, "-g"),
      ROW(lineinfo, "-lineinfo"),
      ROW(ftz, "-ftz="),
      ROW(prec_div, "-prec-div="),
      ROW(prec_sqrt, "-prec-sqrt="),
      ROW(fma, "-fma="),
      ROW(kernels_used, "-kernels-used="),
      ROW(variables_used, "-variables-used="),
      ROW(optimize_unused_variables, "-optimize-unused-variables"),
      ROW(ptxas_options, "-Xptxas="),
      ROW(split_compile, "-split-compile="),
      ROW(split_compile_extended, "-split-compile-extended="),
      ROW(no_cache, "-no-cache"),
      ROW(incremental, "-r"),
  };
}

#undef ROW

void check_target(SourceType type, CodeType target) {
  const bool is_ptx = type == SourceType::ptx;
  if (target == CodeType::cubin || target == CodeType::ptx || (target == CodeType::ltoir && !is_ptx)) return;
  const char* language = is_ptx ? "ptx" : type == SourceType::cxx ? "c++" : "nvvm";
  throw std::invalid_argument(concat("Unsupported target_type=\"", to_string(target), "\" for code_type=\"", language,
                                     "\" (use ", is_ptx ? "cubin or ptx" : "cubin, ptx or ltoir", ")"));
}

void check_options(SourceType type, const ProgramOptions& options) {
  if (type != SourceType::nvvm && !options.extra_sources.empty()) {
    throw std::invalid_argument("extra_sources is only supported for NVVM IR");
  }
}

std::string real_arch(const std::string& arch) { return "sm_" + arch_number(arch); }
std::string virtual_arch(const std::string& arch) { return "compute_" + arch_number(arch); }

std::vector<std::string> ProgramOptions::flags(CompilerBackend backend, std::optional<CodeType> target) const {
  if (backend == CompilerBackend::nvrtc) return nvrtc_flags(*this, target);
  if (backend == CompilerBackend::nvvm) return nvvm_flags(*this, target);
  return linker_options_for(*this).flags();
}

std::vector<std::string> LinkerOptions::flags() const {
  Words flags{"-arch=" + (ptx && arch.starts_with("compute_") ? virtual_arch(arch) : real_arch(arch))};
  LinkerOptions copy = *this;
  copy.no_cache |= incremental && link_time_optimization;  // Before 13.6, nvJitLink's cache is wrong for such links.
  add_flags(flags, rows_of(copy));
  return flags;
}

LinkerOptions linker_options_for(const ProgramOptions& options) {
  return {.name = options.name,
          .arch = options.arch,
          .max_register_count = options.max_register_count,
          .time = !options.time.empty(),
          .link_time_optimization = options.link_time_optimization,
          .debug = options.debug,
          .lineinfo = options.lineinfo,
          .ftz = options.ftz,
          .prec_div = options.prec_div,
          .prec_sqrt = options.prec_sqrt,
          .fma = options.fma,
          .ptxas_options = options.ptxas_options,
          .split_compile = options.split_compile,
          .no_cache = options.no_cache};
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace cupola
