// The options of Program and Linker as tables: one row ties a field to its name and its flags.
#pragma once

#include <variant>

#include "cupola/program.hpp"

namespace cupola {

/// These throw `std::invalid_argument` for what the language's compiler cannot make or take.
void check_target(SourceType type, CodeType target);
void check_options(SourceType type, const ProgramOptions& options);

struct Option {
  const char* name;
  std::variant<bool*, std::optional<bool>*, std::optional<int>*, std::string*, std::vector<std::string>*,
               std::vector<int>*>
      field;
  /// NVRTC's or nvJitLink's flag, which a value follows directly. Null when the row needs more than a flag.
  const char* flag = nullptr;
  /// libNVVM's flag: empty when the option is harmless to leave out, null when libNVVM cannot honour it.
  const char* nvvm_flag = nullptr;
};

/// Every field, but for `ProgramOptions::extra_sources`.
std::vector<Option> rows_of(ProgramOptions& options);
std::vector<Option> rows_of(LinkerOptions& options);

/// `arch`, or the current device's if that is empty, as "sm_90" or as "compute_90".
std::string real_arch(const std::string& arch);
std::string virtual_arch(const std::string& arch);

/// What the linker can honour of `options`.
LinkerOptions linker_options_for(const ProgramOptions& options);

/// The strings as a C array.
std::vector<const char*> c_strings(const std::vector<std::string>& strings);

}  // namespace cupola
