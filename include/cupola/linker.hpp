// Assembling and linking object code, with nvJitLink or else the driver.
#pragma once

#include "cupola/object_code.hpp"

namespace cupola {

enum class CompilerBackend { nvrtc, nvvm, nvjitlink, driver };

/// An option that is unset, empty or false is left to the linker.
struct LinkerOptions {
  std::string name = "<default linker>";
  /// "sm_90". The default is the current device's.
  std::string arch;
  std::optional<int> max_register_count;
  bool time = false;
  bool verbose = false;
  bool link_time_optimization = false;
  bool ptx = false;
  std::optional<int> optimization_level;
  bool debug = false;
  bool lineinfo = false;
  std::optional<bool> ftz;
  std::optional<bool> prec_div;
  std::optional<bool> prec_sqrt;
  std::optional<bool> fma;
  std::vector<std::string> kernels_used;
  std::vector<std::string> variables_used;
  bool optimize_unused_variables = false;
  std::vector<std::string> ptxas_options;
  std::optional<int> split_compile;
  std::optional<int> split_compile_extended;
  bool no_cache = false;
  /// The result may lack definitions, and goes into a later link. It needs nvJitLink 13.2.
  bool incremental = false;

  /// The options as nvJitLink takes them.
  std::vector<std::string> flags() const;
};

namespace detail {
struct LinkerState;
}

/// Failures are `CompileError`s that carry the log. With `arch` given, nvJitLink needs neither driver nor device.
class Linker : public detail::Handle<Linker, void*, detail::LinkerState> {
 public:
  static constexpr const char* kind = "Linker";
  Linker() = default;
  explicit Linker(std::vector<ObjectCode> inputs, LinkerOptions options = {});
  static CompilerBackend which_backend();

  /// The target is `cubin` or, after link-time optimisation, `ptx` or `ltoir`. The last needs nvJitLink 13.3.
  ObjectCode link(CodeType target = CodeType::cubin) const;
  std::string error_log() const;
  std::string info_log() const;
};

}  // namespace cupola
