#include "compiler/codegen/temporaries.hpp"

#include <algorithm>

#include "compiler/codegen/scope.hpp"

namespace cupola::compiler {
namespace {

constexpr std::int64_t largest_on_stack = 16384;
constexpr std::int64_t link_size = 16;  // Holds the next link, and keeps the data after it aligned.

}  // namespace

void Temporaries::configure(bool carries_pointers, bool returns_pointers) {
  carries_ = carries_pointers;
  returns_ = returns_pointers;
  frame_ = e_.fresh(Repr::ptr);
  lent_chain_ = e_.fresh(Repr::ptr);
}

Reg Temporaries::fixed(std::int64_t size, std::int64_t alignment) {
  if (!returns_) return e_.stack_memory(size, alignment);
  const std::int64_t start = (borrowing_.frame_size + alignment - 1) / alignment * alignment;
  borrowing_.frame_size = start + std::max<std::int64_t>(size, 1);
  borrowing_.frame_alignment = std::max(borrowing_.frame_alignment, alignment);
  return e_.offset(frame_, i64(start));
}

Reg Temporaries::allocate(Reg size, std::int64_t alignment) {
  if (size.known() && size.bits <= largest_on_stack && !carries_) return fixed(size.bits, alignment);
  const Reg head = chain();
  const Reg link = e_.call_external("malloc", {Repr::ptr}, {e_.add(size, i64(link_size))})[0];
  e_.raise_if(e_.compare(Test::eq, link, zero(Repr::ptr)), "MemoryError",
              "the device's heap has no room for an array of {0} bytes; use cuda.local.array or pass an array in",
              {size});
  e_.store(link, e_.load(head, Repr::ptr, 8), 8);
  e_.store(head, link, 8);
  return e_.offset(link, i64(link_size));
}

Regs Temporaries::lend(const Borrowing& needs) {
  Regs arguments;
  if (needs.frame_size != 0) arguments.push_back(allocate(i64(needs.frame_size), needs.frame_alignment));
  if (needs.chain) arguments.push_back(chain());
  return arguments;
}

Regs Temporaries::hidden_parameters() const {
  Regs parameters;
  if (borrowing_.frame_size != 0) parameters.push_back(frame_);
  if (borrowing_.chain) parameters.push_back(lent_chain_);
  return parameters;
}

Reg Temporaries::chain() {
  if (returns_) {
    borrowing_.chain = true;
    return lent_chain_;
  }
  const Reg head = chains_.emplace_back(e_.null_pointer_slot());
  if (!carries_) release(head);
  return head;
}

void Temporaries::release(Reg chain) {
  e_.loop_while(
      {e_.load(chain, Repr::ptr, 8)}, [&](const Regs& link) { return e_.compare(Test::ne, link[0], zero(Repr::ptr)); },
      [&](const Regs& link) {
        const Reg next = e_.load(link[0], Repr::ptr, 8);
        e_.call_external("free", {}, link);
        return Regs{next};
      });
  e_.store(chain, zero(Repr::ptr), 8);
}

void Temporaries::release_all() {
  for (const Reg& chain : chains_) release(chain);
}

}  // namespace cupola::compiler
