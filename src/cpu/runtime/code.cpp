#include "cpu/runtime/code.hpp"

namespace cupola::cpu {
namespace {

/// A launch of this many threads would spend longer in quick code than optimising takes.
constexpr double many_threads = 1 << 21;

/// Roughly what optimising costs for each byte of IR. Code is optimised once it has run for as long as that will take.
constexpr Word nanoseconds_per_byte = 1000;
constexpr Word least_patience = 10'000'000;

}  // namespace

Code::Code(const translate::Program& program, const translate::Layout& layout, bool checks, Optimization policy,
           double threads)
    : program_(program), layout_(layout), checks_(checks) {
  const bool optimized =
      policy == Optimization::always || (policy == Optimization::automatic && threads >= many_threads);
  translation_ = program.translate(layout, {checks, optimized});
  const std::string ir = std::move(translation_.ir);
  first_ = compile_for_host(ir, optimized);
  entry_ = first_.entry;
  final_ = optimized || policy == Optimization::never;
  patience_ = least_patience + nanoseconds_per_byte * ir.size();
}

void Code::account(Word nanoseconds) {
  if ((spent_ += nanoseconds) < patience_ || final_.exchange(true)) return;
  second_ = compile_for_host(program_.translate(layout_, {checks_, true}).ir, true);
  entry_.store(second_.entry, std::memory_order_release);
}

}  // namespace cupola::cpu
