#include "core/profile/activities.hpp"

#include <cxxabi.h>

#include <cstdlib>

#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

std::string source_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> whole(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!whole) return symbol;
  std::string_view name = whole.get();
  if (constexpr std::string_view result = "void "; name.starts_with(result)) name.remove_prefix(result.size());
  for (int depth = 0; !name.empty() && (depth > 0 || name.back() == ')'); name.remove_suffix(1)) {
    depth += (name.back() == ')') - (name.back() == '(');
  }
  return std::string(name);
}

}  // namespace

Activity launch_of(const Kernel& kernel, Dim3 grid, Dim3 block) {
  return {.kind = Activity::Kind::kernel, .name = source_name(kernel.name()), .grid = grid, .block = block};
}

Side side_of(CUdeviceptr address) {
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  unsigned type = 0, is_managed = 0;
  void* answers[] = {&type, &is_managed};
  static_cast<void>(CUPOLA_TRY(cuPointerGetAttributes, 2, asked, answers, address));
  return type == CU_MEMORYTYPE_DEVICE || is_managed != 0 ? Side::device : Side::host;
}

Activity copy_of(std::uint64_t bytes, Side from, Side to) {
  constexpr const char* names[] = {"host", "device", "texture"};
  return {.kind = Activity::Kind::copy,
          .name = concat(names[static_cast<int>(from)], " to ", names[static_cast<int>(to)]),
          .bytes = bytes};
}

Activity fill_of(std::uint64_t bytes) { return {.kind = Activity::Kind::fill, .name = "fill", .bytes = bytes}; }

}  // namespace cupola
