// The special registers.
#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using Axis = Value (*)(Emitter&, unsigned);

template <std::size_t offset>
Value extent(Emitter& e, unsigned axis) {
  return e.block_field(i32, offset + 4 * axis);
}
template <std::size_t offset>
Value field(Emitter& e) {
  return e.block_field(i32, offset);
}
template <std::uint32_t number>
Value fixed(Emitter&) {
  return constant(i32, number);
}

constexpr Axis tid = [](Emitter& e, unsigned axis) { return e.thread_index(axis); };
constexpr Axis ntid = [](Emitter& e, unsigned axis) { return e.block_extent(axis); };
constexpr Axis ctaid = extent<offsetof(BlockState, ctaid)>;
constexpr Axis nctaid = extent<offsetof(BlockState, nctaid)>;
constexpr Axis cluster_nctaid = extent<offsetof(BlockState, cluster_nctaid)>;

Value per_cluster(Emitter& e, std::string_view op, Axis blocks, unsigned axis) {
  return e.op(op, blocks(e, axis), cluster_nctaid(e, axis));
}
constexpr Axis cluster_ctaid = [](Emitter& e, unsigned axis) { return per_cluster(e, "urem", ctaid, axis); };

Value rank(Emitter& e, Axis index, Axis size) {
  Value result = index(e, 2);
  for (const unsigned axis : {1, 0}) result = e.op("add", e.op("mul", result, size(e, axis)), index(e, axis));
  return result;
}

Value from_lane(Emitter& e, std::uint32_t pattern) { return e.op("shl", constant(i32, pattern), lane_index(e)); }
Value cluster_size(Emitter& e) {
  return e.op("mul", e.op("mul", cluster_nctaid(e, 0), cluster_nctaid(e, 1)), cluster_nctaid(e, 2));
}
Value now(Emitter& e) { return e.helper("nanoseconds", {}, false); }
Value now_high(Emitter& e) { return e.extract(now(e), 32, 32); }
Value workspace(Emitter& e) { return e.block_field(i64, offsetof(BlockState, grid_workspace)); }

template <std::uint32_t offset>
Value reserved_shared(Emitter& e) {
  e.traits.reserved_shared = true;
  return e.op("add", e.shared_origin(), offset);
}

constexpr std::pair<std::string_view, Axis> vectors[] = {
    {"%tid", tid},
    {"%ntid", ntid},
    {"%ctaid", ctaid},
    {"%nctaid", nctaid},
    {"%cluster_ctaid", cluster_ctaid},
    {"%cluster_nctaid", cluster_nctaid},
    {"%clusterid", [](Emitter& e, unsigned axis) { return per_cluster(e, "udiv", ctaid, axis); }},
    {"%nclusterid", [](Emitter& e, unsigned axis) { return per_cluster(e, "udiv", nctaid, axis); }},
};

constexpr std::pair<std::string_view, Value (*)(Emitter&)> scalars[] = {
    {"%laneid", lane_index},
    {"%warpid", [](Emitter& e) { return e.op("udiv", rank(e, tid, ntid), warp_size); }},
    {"%nwarpid", fixed<64>},
    {"%smid", field<offsetof(BlockState, smid)>},
    {"%nsmid", fixed<multiprocessor_count>},
    {"%gridid", [](Emitter& e) { return e.block_field(i64, offsetof(BlockState, gridid)); }},
    {"%lanemask_eq", [](Emitter& e) { return from_lane(e, 1); }},
    {"%lanemask_ge", [](Emitter& e) { return from_lane(e, ~0U); }},
    {"%lanemask_gt", [](Emitter& e) { return from_lane(e, ~1U); }},
    {"%lanemask_lt", [](Emitter& e) { return e.invert(from_lane(e, ~0U)); }},
    {"%lanemask_le", [](Emitter& e) { return e.invert(from_lane(e, ~1U)); }},
    {"%clock", now},
    {"%clock64", now},
    {"%clock_hi", now_high},
    {"%globaltimer", now},
    {"%globaltimer_lo", now},
    {"%globaltimer_hi", now_high},
    {"%envreg0", fixed<0>},
    {"%envreg1", [](Emitter& e) { return e.extract(workspace(e), 32, 32); }},
    {"%envreg2", [](Emitter& e) { return e.extract(workspace(e), 0, 32); }},
    {"%dynamic_smem_size", field<offsetof(BlockState, dynamic_shared_size)>},
    {"%total_smem_size", field<offsetof(BlockState, total_shared_size)>},
    {"%aggr_smem_size",
     [](Emitter& e) { return e.op("add", field<offsetof(BlockState, total_shared_size)>(e), reserved_shared_bytes); }},
    {"%reserved_smem_offset_begin", reserved_shared<0>},
    {"%reserved_smem_offset_0", reserved_shared<0>},
    {"%reserved_smem_offset_1", reserved_shared<64>},
    {"%reserved_smem_offset_end", reserved_shared<reserved_shared_bytes>},
    {"%reserved_smem_offset_cap", fixed<reserved_shared_bytes>},
    {"%cluster_ctarank", [](Emitter& e) { return rank(e, cluster_ctaid, cluster_nctaid); }},
    {"%cluster_nctarank", cluster_size},
    {"%is_explicit_cluster", [](Emitter& e) { return e.icmp("ugt", cluster_size(e), 1); }},
};

}  // namespace

Value lane_index(Emitter& e) { return e.op("and", rank(e, tid, ntid), warp_size - 1); }

Value read_special(Emitter& e, const Operand& special) {
  for (const auto& [name, read] : vectors) {
    if (name != special.name) continue;
    if (special.index == ptx::none) e.refuse(concat(name, " without .x, .y or .z"));
    return read(e, special.index);
  }
  for (const auto& [name, read] : scalars) {
    if (name == special.name) return read(e);
  }
  for (const std::string_view prefix : {"%envreg", "%pm", "%current_graph_exec"}) {
    if (special.name.starts_with(prefix)) e.refuse(special.name);
  }
  e.fail(concat("'", special.name, "' is not a declared register"));
}

}  // namespace cupola::cpu::translate
