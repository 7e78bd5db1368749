// A kernel as one LLVM module: its functions, and the entry point that the runtime calls.
#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

class EntryEmitter : Builder {
 public:
  EntryEmitter(const Layout& layout, const Traits& traits) : layout_(layout), traits_(traits) {}

  std::string emit() {
    if (traits_.waits) {
      for (unsigned axis = 0; axis < 3; ++axis) arguments_[3 + axis] = load(i32, index_field(axis));
      call_kernel();
    } else {
      loop(2);
    }
    line("ret void");
    return concat("define void @entry(", arguments_[0], ", ptr noalias dereferenceable(", sizeof(BlockState), ") ",
                  Untyped{arguments_[1]}, ", ptr noalias align 16 dereferenceable(", layout_.info.parameter_bytes + 16,
                  ") ", Untyped{arguments_[2]}, ") #0 {\n", text(), "}\n");
  }

 private:
  Value index_field(unsigned axis) { return offset(arguments_[0], offsetof(ThreadState, tid) + 4 * axis); }
  void call_kernel() { call(nothing, concat("@f", layout_.routines[0]->number), arguments_); }

  /// Threads that never wait for each other run one after the other, or as the lanes of vectors.
  void loop(unsigned axis) {
    const Value extent = load(i32, offset(arguments_[1], offsetof(BlockState, ntid) + 4 * axis), ", !range !4");
    const Value counter = slot(i32);
    const Block body = block();
    const Block after = block();
    store(constant(i32, 0), counter);
    jump(body);
    start(body);
    const Value index = arguments_[3 + axis] = load(i32, counter);
    if (traits_.impure) store(index, index_field(axis));
    axis == 0 ? call_kernel() : loop(axis - 1);
    const Value next = op("add nuw nsw", index, 1);
    store(next, counter);
    branch(icmp("ult", next, extent), body, after, axis == 0 && !traits_.impure ? ", !llvm.loop !3" : "");
    start(after);
  }

  const Layout& layout_;
  const Traits& traits_;
  Value arguments_[6] = {fresh(pointer), fresh(pointer), fresh(pointer)};
};

constexpr std::string_view epilogue = R"(
attributes #0 = { nounwind null_pointer_is_valid }
!1 = !{}
!2 = distinct !{}
!3 = distinct !{!3, !{!"llvm.loop.parallel_accesses", !2}}
!4 = !{i32 1, i32 1025}
)";

}  // namespace

Translation Program::translate(const Layout& layout, Options options) const {
  Compilation compilation{*this, &layout, options};
  Translation& result = compilation.result;
  result.traits = layout.traits;
  for (const Routine* routine : layout.routines) result.ir += Emitter(compilation, *routine).emit();
  result.ir += EntryEmitter(layout, result.traits).emit();
  for (const auto& [name, declaration] : compilation.declarations) result.ir += declaration;
  result.ir += concat(epilogue, builder_metadata);
  return std::move(result);
}

}  // namespace cupola::cpu::translate
