#include "cpu/runtime/access.hpp"

#include <algorithm>

#include "cpu/debugger/tracer.hpp"
#include "cpu/runtime/report.hpp"
#include "cpu/runtime/unset.hpp"
#include "cpu/runtime/watch.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

using ptx::Space;
using translate::Site;

/// The piece of memory that holds an address, or else the one that was probably meant.
struct Region {
  Space space = Space::global;
  Range range;
  std::string_view kind;  ///< Empty for an allocation.
  std::string_view name;
  std::optional<int> foreign_device;  ///< Set, with no range, if it is another device's and out of reach.

  std::string describe(Word address) const {
    return describe_position(address, range, concat(kind, readable_name(name)));
  }
};

Region shared_region(const Block& block, Word address) {
  const translate::Layout& layout = block.grid().code.layout();
  const Word offset = address - address_of(block.shared);
  const Word origin = address_of(block.shared) +
                      (offset < block.shared_size ? offset - offset % block.shared_stride : block.shared_origin);
  const Range reserved{origin, reserved_shared_bytes};
  if (block.grid().code.traits().reserved_shared && reserved.holds(address))
    return {Space::shared, reserved, "reserved shared memory"};
  Region best{
      Space::shared, {origin + layout.dynamic_shared_offset, block.dynamic_shared_size}, "dynamic shared memory"};
  bool plausible = block.dynamic_shared_size != 0 || layout.uses_dynamic_shared;
  for (const translate::Extent& extent : layout.shared) {
    const Range range{origin + extent.offset, extent.size};
    if (plausible && distance(address, range) >= distance(address, best.range)) continue;
    best = {Space::shared, range, "the shared array ", extent.variable->name};
    plausible = true;
  }
  return best;
}

Region find_region(const Thread& thread, Space space, Word address) {
  const Block& block = *thread.block;
  const auto is_in = [&](Space candidate, const void* start, Word size) {
    return space == candidate || (space == Space::generic && address - address_of(start) < size);
  };
  if (is_in(Space::shared, block.shared, block.shared_size)) return shared_region(block, address);
  if (is_in(Space::local, thread.local, thread.local_size)) {
    constexpr Word first = translate::first_local_address;
    const Word top = std::clamp(thread.local_top, first, thread.local_size);
    return {Space::local, {address_of(thread.local) + first, top - first}, "the thread's local memory"};
  }
  const Word parameter_size = translate::align_up(block.parameter_size, 16);
  if (is_in(Space::param, block.parameters, parameter_size)) {
    return {Space::param, {address_of(block.parameters), parameter_size}, "the kernel's parameters"};
  }
  if (const Range workspace{address_of(block.grid_workspace), 64}; block.grid_workspace && workspace.holds(address)) {
    return {Space::global, workspace, "the grid's workspace"};
  }
  const KnownAllocation found = find_allocation(address).value_or(KnownAllocation{});
  if ((found.reach & only(block.grid().launch.device)) == 0) return {.foreign_device = found.home};
  return {Space::global, found};
}

[[noreturn]] void fail_out_of_bounds(const Thread& thread, Word site, const Region& region, Word address, Word size) {
  const std::string access = describe_access(thread.block->site(site), size);
  std::string what;
  if (region.foreign_device) {
    what = concat(access, " at ", hex(address), ", in the memory of device ", *region.foreign_device,
                  ", to which device ", thread.block->grid().launch.device, " has no peer access");
  } else if (!region.kind.empty()) {
    what = concat("out-of-bounds ", access, ", ", region.describe(address));
  } else {
    what = concat(was_freed(address) ? "use after free: " : "out-of-bounds ", access, " at ", hex(address), ", ",
                  describe_stray_access(address));
  }
  throw fault_at(thread, site, Fault::Kind::illegal_address, what);
}

/// Returns the range within which the same access needs no further check.
Range check(const Thread& thread, Word site, Word address, Word size) {
  const Block& block = *thread.block;
  const Site& described = block.site(site);
  Region region = find_region(thread, described.space, address);
  // Compilers emulate an atomic on the last bytes of an array with one on the whole word.
  const bool emulated = size == 4 && block.grid().code.traits().swaps_words && region.range.holds(address);
  const bool inside = emulated || region.range.holds(address, size);
  if (address % described.alignment != 0 && region.range.holds(address)) {
    throw fault_at(thread, site, Fault::Kind::misaligned_address,
                   concat("misaligned ", describe_access(described, size), " at ", hex(address),
                          ", which is no multiple of ", described.alignment));
  }
  if (!inside) fail_out_of_bounds(thread, site, region, address, size);
  if (Tracer* tracer = region.space == Space::global ? Tracer::current() : nullptr)
    tracer->note_access(region.range, described.writes);
  return region.range;
}

[[gnu::noinline]] void check_and_remember(const Thread& thread, Word site, Word address) {
  const Site& described = thread.block->site(site);
  const Range range = check(thread, site, address, described.size);
  const Word first = translate::align_up(range.start, described.alignment);
  if (range.holds(first, described.size)) {
    thread.block->known[site] = {first, (range.end() - described.size - first) / described.alignment + 1};
  }
}

}  // namespace

std::string_view describe_kind(const Site& site) {
  return site.atomic ? "atomic update" : site.writes ? "write" : "read";
}

std::string describe_access(const Site& site, Word size) {
  return concat(describe_kind(site), " of ", describe_size(size));
}

std::string describe_address(const Block& block, Word address) {
  if (block.cluster().is_shared(address)) return shared_region(block, address).describe(address);
  const std::optional<KnownAllocation> found = find_allocation(address);
  return found ? describe_position(address, *found, "an allocation") : concat("at ", hex(address));
}

std::string describe_declaration(const Block& block, Word address) {
  const ptx::Unit& unit = *block.grid().code.layout().routines[0]->unit;
  const auto found = unit.declarations.find(shared_region(block, address).name);
  return found == unit.declarations.end() ? "" : describe_location(unit, found->second);
}

Range readable_range(const Thread& thread, Word site, Word address, Word size) {
  const Region region = find_region(thread, Space::generic, address);
  if (!region.range.holds(address, size)) fail_out_of_bounds(thread, site, region, address, size);
  if (const auto& unset = thread.block->cluster().unset) unset->require(thread, site, {address, size});
  return region.range;
}

void check_range(const Thread& thread, Word site, Word address, Word size) {
  if (size == 0 || !thread.block->checked()) return;
  check(thread, site, address, size);
  watch_access(thread, site, {address, size});
}

void abi::check_access(ThreadState* state, Word site, Word address) {
  const Thread& thread = thread_of(state);
  const KnownRange& known = thread.block->known[site];
  const Word steps = std::rotr(address - known.first, std::countr_zero(thread.block->site(site).alignment));
  if (steps >= known.count) check_and_remember(thread, site, address);
}

void abi::check_within(ThreadState* state, Word site, Word address, Word start, Word size) {
  const Thread& thread = thread_of(state);
  const Site& described = thread.block->site(site);
  const Range array{start, size};
  const bool is_shared = described.origin->space == Space::shared;
  if (array.holds(address, described.size) && (address & (described.alignment - 1)) == 0) [[likely]]
    return;
  if (!array.holds(address)) {  // One that starts inside may have been widened into padding.
    Region region{Space::local, array, "a local array"};
    if (is_shared) region = {Space::shared, array, "the shared array ", described.origin->name};
    if (described.origin->linkage == ptx::Linkage::external) region = {Space::shared, array, "dynamic shared memory"};
    fail_out_of_bounds(thread, site, region, address, described.size);
  }
  check(thread, site, address, described.size);
}

}  // namespace cupola::cpu
