#include "python/support/copy_kernel.hpp"

#include <algorithm>
#include <bit>

#include "cupola/object_code.hpp"
#include "driver/driver.hpp"
#include "support/check_hints.hpp"
#include "support/text.hpp"

namespace cupola::python {
namespace {

constexpr unsigned kernel_depth = 6;
constexpr unsigned block_size = 256;

/// Each thread moves one unit of 1 to 16 bytes at a time, and finds it by peeling the loops off its flat index.
std::string kernel_text() {
  std::string text = concat(".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry ", staging_name,
                            "(.param .u64 target, .param .u64 source, .param .u64 total, .param .u64 unit");
  for (unsigned i = 0; i < kernel_depth; ++i) {
    text += concat(", .param .u64 count", i, ", .param .u64 target_step", i, ", .param .u64 source_step", i);
  }
  text += R"() {
  .reg .pred %p;
  .reg .b32 %block, %threads, %thread, %blocks, %word;
  .reg .b64 %i, %leap, %total, %unit, %to, %from, %rest, %outer, %index, %count, %step, %low, %high;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %blocks, %nctaid.x;
  cvt.u64.u32 %i, %thread;
  mad.wide.u32 %i, %block, %threads, %i;
  mul.wide.u32 %leap, %blocks, %threads;
  ld.param.u64 %total, [total];
  ld.param.u64 %unit, [unit];
check:
  setp.ge.u64 %p, %i, %total;
  @%p bra done;
  ld.param.u64 %to, [target];
  ld.param.u64 %from, [source];
  mov.u64 %rest, %i;
)";
  for (unsigned i = 0; i < kernel_depth; ++i) {
    text += concat("  ld.param.u64 %count, [count", i, "];\n", "  div.u64 %outer, %rest, %count;\n",
                   "  mul.lo.u64 %index, %outer, %count;\n  sub.u64 %index, %rest, %index;\n",
                   "  ld.param.u64 %step, [target_step", i, "];\n  mad.lo.u64 %to, %index, %step, %to;\n",
                   "  ld.param.u64 %step, [source_step", i, "];\n  mad.lo.u64 %from, %index, %step, %from;\n",
                   "  mov.u64 %rest, %outer;\n  setp.eq.u64 %p, %rest, 0;\n  @%p bra found;\n");
  }
  text += "found:\n";
  constexpr std::pair<const char*, const char*> moves[] = {
      {"u8", "%word"}, {"u16", "%word"}, {"u32", "%word"}, {"u64", "%low"}, {"v2.u64", "{%low, %high}"}};
  for (unsigned i = 0; i < std::size(moves); ++i) {
    const auto [type, value] = moves[i];
    text += concat("  setp.eq.u64 %p, %unit, ", 1U << i, ";\n  @%p ld.global.", type, " ", value,
                   ", [%from];\n  @%p st.global.", type, " [%to], ", value, ";\n");
  }
  return text + "  add.u64 %i, %i, %leap;\n  bra check;\ndone:\n  ret;\n}\n";
}

CUfunction copy_function() {
  static const Kernel& kernel =
      *new Kernel(ObjectCode(CodeType::ptx, kernel_text()).get_kernel(std::string(staging_name)));
  return kernel.function();
}

void launch_loops(const CopyPlan& plan, unsigned depth, std::uintptr_t target, std::uintptr_t source, CUstream stream) {
  if (depth > kernel_depth) {
    const CopyPlan::Loop& loop = plan.loops[depth - 1];
    for (std::int64_t i = 0; i < loop.count; ++i) {
      launch_loops(plan, depth - 1, target + i * loop.target_step, source + i * loop.source_step, stream);
    }
    return;
  }
  std::uint64_t values[4 + 3 * kernel_depth] = {target, source, 1, static_cast<std::uint64_t>(plan.width)};
  std::uint64_t& total = values[2];
  for (unsigned i = 0; i < kernel_depth; ++i) {
    const CopyPlan::Loop loop = i < depth ? plan.loops[i] : CopyPlan::Loop{1, 0, 0};
    values[4 + 3 * i] = loop.count;
    values[5 + 3 * i] = loop.target_step;
    values[6 + 3 * i] = loop.source_step;
    total *= loop.count;
  }
  void* parameters[std::size(values)];
  for (std::size_t i = 0; i < std::size(values); ++i) parameters[i] = &values[i];
  const auto blocks = static_cast<unsigned>(std::min<std::uint64_t>((total + block_size - 1) / block_size, 1 << 16));
  CUPOLA_CALL(cuLaunchKernel, copy_function(), blocks, 1, 1, block_size, 1, 1, 0, stream, parameters, nullptr);
}

}  // namespace

void copy_by_kernel(CopyPlan plan, CUstream stream) {
  std::uint64_t offsets = plan.target | plan.source | plan.width | 16;
  for (unsigned i = 0; i < plan.depth; ++i) offsets |= plan.loops[i].target_step | plan.loops[i].source_step;
  const std::int64_t unit = std::int64_t{1} << std::countr_zero(offsets);
  if (plan.width > unit) {
    std::copy_backward(plan.loops, plan.loops + plan.depth, plan.loops + plan.depth + 1);
    plan.loops[0] = {plan.width / unit, unit, unit};
    plan.width = unit;
    ++plan.depth;
  }
  // Without the GIL, another thread that waits for the kernel's static initialiser cannot block this one.
  const BlockingScope blocking;
  launch_loops(plan, plan.depth, plan.target, plan.source, stream);
}

}  // namespace cupola::python
