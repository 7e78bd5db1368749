#include "cpu/runtime/unset.hpp"

#include <algorithm>

#include "cpu/runtime/access.hpp"
#include "cpu/runtime/report.hpp"
#include "cpu/runtime/written.hpp"
#include "support/check_hints.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

/// No structure is more aligned, so its padding shares such a piece with one of its members.
constexpr Word widest_alignment = 16;

bool is_local(const Thread& thread, Word address) { return address - address_of(thread.local) < thread.local_size; }

bool is_parameter(const Thread& thread, Word site, Word address) {
  return thread.block->site(site).space == ptx::Space::param && !is_local(thread, address);
}

/// Device memory starts as zeros, so anything else was put there, perhaps by the host.
bool is_zero(Word address) { return *reinterpret_cast<const volatile unsigned char*>(address) == 0; }

}  // namespace

UnsetTracker::UnsetTracker(Cluster& cluster)
    : cluster_(cluster), local_(cluster.thread_count()), recent_(cluster.grid->code.sites().size()) {}

void UnsetTracker::start() {
  const BlockState& shape = cluster_.grid->prototype;
  shared_.assign(shape.shared_size, never);
  for (Word origin = 0; origin < shape.shared_size; origin += shape.shared_stride)
    std::fill_n(&shared_[origin], reserved_shared_bytes, set);
  parameters_.clear();
  records_.clear();
  taints_.clear();
}

UnsetTracker::Cell* UnsetTracker::cells(const Thread& thread, Range bytes) {
  if (cluster_.is_shared(bytes.start)) return &shared_[bytes.start - address_of(cluster_.shared.get())];
  if (!is_local(thread, bytes.start)) return nullptr;
  const Word block = thread.block - cluster_.blocks.data();
  std::vector<Cell>& local = local_[block * volume(thread.block->ntid) + thread.index];
  const Word offset = bytes.start - address_of(thread.local);
  if (local.size() <= offset + bytes.size) local.resize(offset + bytes.size + 1, set);
  return &local[offset];
}

const KnownAllocation* UnsetTracker::allocation(Word site, Word address) {
  Recent& recent = recent_[site];
  if (const Word version = allocations_version(); !recent.allocation.holds(address) || recent.version != version)
    recent = {find_allocation(address).value_or(KnownAllocation{}), version};
  return recent.allocation.written && !recent.allocation.written->is_settled() ? &recent.allocation : nullptr;
}

UnsetTracker::Cell UnsetTracker::state(const Thread& thread, Word site, Word address) {
  if (is_parameter(thread, site, address)) {
    const auto found = parameters_.find(address);
    return found == parameters_.end() ? set : found->second;
  }
  if (const Cell* cell = cells(thread, {address, 1})) return *cell;
  const KnownAllocation* memory = allocation(site, address);
  return memory && memory->written->run(address - memory->start, 1, false) == 1 && is_zero(address) ? never : set;
}

bool UnsetTracker::may_be_padding(const Thread& thread, Word site, Word address) {
  if (!thread.block->site(site).routine->unit->may_read_padding) return false;
  Range memory{0, ~Word{0}};
  if (const KnownAllocation* found = cells(thread, {address, 1}) ? nullptr : allocation(site, address)) memory = *found;
  const Word first = address / widest_alignment * widest_alignment;
  for (Word byte = first; byte < first + widest_alignment; ++byte) {
    if (memory.holds(byte) && state(thread, site, byte) == set) return true;
  }
  return false;
}

bool UnsetTracker::check(const Thread& thread, Word site, Range bytes) {
  const translate::Site& described = thread.block->site(site);
  Cell* const own = cells(thread, bytes);
  const KnownAllocation* memory = own ? nullptr : allocation(site, bytes.start);
  if (!own && !memory) return false;
  const Word offset = own ? 0 : bytes.start - memory->start;
  if (!own) bytes.size = std::min(bytes.size, memory->size - offset);
  if (own ? std::all_of(own, own + bytes.size, [](Cell cell) { return cell == set; })
          : memory->written->run(offset, bytes.size, true) == bytes.size) {
    return false;
  }
  if (!described.writes) return !described.may_race;
  // A narrow atomic may be made as one on the whole word, so it takes every byte to tell.
  if (described.atomic && !described.instruction->has("exch")) {
    Word unset = 0;
    while (unset < bytes.size && state(thread, site, bytes.start + unset) != set) ++unset;
    if (unset == bytes.size) require(thread, site, bytes);
  }
  own ? void(std::fill_n(own, bytes.size, set)) : memory->written->assign(offset, bytes.size, true);
  return false;
}

void UnsetTracker::require(const Thread& thread, Word site, Range bytes) {
  const Word taint = load(thread, site, {bytes.start, std::min<Word>(bytes.size, 8)});
  if (taint != 0) fail(thread, site, taint, thread.block->site(site).atomic ? "is updated atomically" : "is printed");
}

void UnsetTracker::copy(const Thread& thread, Word site, Word to, Range from) {
  if (!check(thread, site, from)) return;
  for (Word done = 0; done < from.size; done += 4) {
    const Word size = std::min<Word>(from.size - done, 4);
    const Word taint = load(thread, site, {from.start + done, size});
    if (taint != 0) store(thread, site + 1, {to + done, size}, taint, true);
  }
}

Word UnsetTracker::taint_from(const Thread& thread, const Source& source, const KnownAllocation* memory) {
  if (const auto found = taints_.find(source); found != taints_.end()) return found->second;
  if ((records_.size() + 1) << taint_source_shift >> taint_bits != 0) return 0;
  records_.push_back({source, thread.block->number(thread), memory ? *memory : KnownAllocation{}});
  return taints_[source] = records_.size() << taint_source_shift;
}

Word UnsetTracker::load(const Thread& thread, Word site, Range bytes) {
  Word mask = 0;
  Cell found = never;
  for (Word i = 0; i < bytes.size; ++i) {
    const Cell cell = state(thread, site, bytes.start + i);
    if (cell == set) continue;
    mask |= Word{1} << i;
    found = std::max(found, cell);
  }
  if (bytes.size > 8) mask = mask == 0xffff ? tainted_bytes : 0;
  if (mask == 0) return 0;
  const Source earlier = found == never ? Source{} : record_of(found).source;
  if (earlier.read != no_trail || (found & taint_computed) != 0 || is_parameter(thread, site, bytes.start))
    return found | mask;
  const Source source{.read = cluster_.grid->watch->trails.number(thread, site),
                      .declaration = earlier.declaration,
                      .address = bytes.start,
                      .size = bytes.size,
                      .is_local = is_local(thread, bytes.start),
                      .may_be_padding = may_be_padding(thread, site, bytes.start)};
  const Word taint = taint_from(thread, source, cells(thread, bytes) ? nullptr : allocation(site, bytes.start));
  return taint == 0 ? 0 : taint | mask;
}

void UnsetTracker::store(const Thread& thread, Word site, Range bytes, Word taint, bool is_member) {
  const auto is_tainted = [&](Word i) { return (taint >> std::min<Word>(i, 7) & 1) != 0; };
  const auto mark = static_cast<Cell>(taint & ~tainted_bytes);
  if (is_parameter(thread, site, bytes.start)) {
    for (Word i = 0; i < bytes.size && (taint != 0 || !parameters_.empty()); ++i)
      is_tainted(i) ? void(parameters_[bytes.start + i] = mark) : void(parameters_.erase(bytes.start + i));
    return;
  }
  if (Cell* const own = cells(thread, bytes)) {
    for (Word i = 0; i < bytes.size; ++i) own[i] = is_tainted(i) ? mark : set;
    return;
  }
  Word count = 0;
  for (Word i = 0; i < bytes.size; ++i) count += is_tainted(i);
  if (count == 0) return;
  const Source& source = record_of(taint).source;
  const bool is_padding = source.may_be_padding && (is_member || count < bytes.size);
  const bool is_harmless = (taint & taint_computed) == 0 && (is_padding || source.address == bytes.start);
  if (!is_harmless && cluster_.grid->code.layout().info.name.find(staging_name) == std::string::npos)
    fail(thread, site, taint, "is stored in global memory");
  const KnownAllocation* memory = allocation(site, bytes.start);
  for (Word i = 0; memory && i < bytes.size; ++i) {
    if (is_tainted(i)) memory->written->assign(bytes.start - memory->start + i, 1, false);
  }
}

Word UnsetTracker::declare(const Thread& thread, Word site) {
  const Word taint = taint_from(thread, {.declaration = cluster_.grid->watch->trails.number(thread, site)});
  return taint == 0 ? 0 : taint | tainted_bytes;
}

void UnsetTracker::renew(const Thread& thread, Range bytes, Word taint) {
  if (!Range{address_of(thread.local), thread.local_size}.holds(bytes.start, bytes.size)) return;
  std::fill_n(cells(thread, bytes), bytes.size, taint == fresh_parameter ? set : taint & ~tainted_bytes);
}

std::string UnsetTracker::describe_source(const Block& block, const Record& record) const {
  const Source& source = record.source;
  const Trails& trails = cluster_.grid->watch->trails;
  if (source.declaration != no_trail)
    return concat("\nthe local array is declared", describe_trail(block, trails.at(source.declaration)));
  if (source.is_local) return {};
  if (cluster_.is_shared(source.address)) {
    const std::string lines = describe_declaration(block, source.address);
    return lines.empty() ? "" : concat("\nthe shared array is declared", lines);
  }
  const Written* written = record.allocation.written.get();
  return written && !written->origin.empty() ? concat("\nthe memory was allocated", written->origin) : "";
}

void UnsetTracker::fail(const Thread& thread, Word site, Word taint, std::string_view use) const {
  const auto& [source, reader, memory] = record_of(taint);
  const Word threads = volume(thread.block->ntid);
  const Block& block = cluster_.blocks[reader / threads];
  std::string more = "it comes from an item of a local array";
  if (source.read != no_trail) {
    const Trail trail = cluster_.grid->watch->trails.at(source.read);
    more = concat("it comes from the read of ", describe_size(source.size), ", ",
                  source.is_local  ? "in local memory"
                  : memory.written ? describe_position(source.address, memory, "an allocation")
                                   : describe_address(block, source.address));
    if (!source.is_local && reader != thread.block->number(thread))
      more += concat(", by thread ", describe_dim(unflatten(reader % threads, block.ntid)));
    more += describe_trail(block, trail);
  }
  throw fault_at(thread, site, Fault::Kind::unset,
                 concat("use of uninitialised memory: a value that was never written ", use),
                 more + describe_source(block, record_of(taint)));
}

}  // namespace cupola::cpu
