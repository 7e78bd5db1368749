#include "cpu/runtime/settings.hpp"

#include <sched.h>

#include <cstdlib>

#include "cpu/engine.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

std::atomic<std::size_t> heap_bytes = 8 << 20;
std::atomic<std::size_t> stack_bytes = 1024;

/// The index of the variable's value among `words`, or `otherwise` if it has none.
int choice(const char* variable, std::initializer_list<std::string_view> words, int otherwise) {
  const char* value = std::getenv(variable);
  if (!value || *value == '\0') return otherwise;
  for (const std::string_view& word : words) {
    if (word == value) return static_cast<int>(&word - words.begin());
  }
  throw std::invalid_argument(concat(variable, " is '", value, "', but must be one of: ", join(words, ", ")));
}

}  // namespace

Checks checks_from_environment() { return Checks{choice("CUPOLA_CPU_CHECKS", {"off", "memory", "race", "strict"}, 1)}; }

Optimization optimization_from_environment() {
  return Optimization{choice("CUPOLA_CPU_OPTIMIZE", {"auto", "always", "never"}, 0)};
}

void set_heap_limit(std::size_t bytes) { heap_bytes = bytes; }
std::size_t heap_limit() { return heap_bytes; }

void set_stack_limit(std::size_t bytes) { stack_bytes = bytes; }

// Host frames are much larger than the GPU's.
std::size_t stack_limit() { return std::max<std::size_t>(256 << 10, 16 * stack_bytes); }

unsigned worker_count() {
  static const unsigned count = [] {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<unsigned>(CPU_COUNT(&cores)) : 1;
  }();
  return count;
}

}  // namespace cupola::cpu
