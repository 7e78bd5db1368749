#include "cpu/runtime/allocations.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "cpu/runtime/settings.hpp"
#include "cpu/runtime/written.hpp"
#include "support/text.hpp"

namespace cupola::cpu {
namespace {

constexpr std::size_t remembered_frees = 4096;
constexpr Word heap_gap = 64;
constexpr Word quarantine_bytes = 4 << 20;

struct Registry {
  std::shared_mutex mutex;
  std::multimap<Word, KnownAllocation> live;  ///< By start. Host memory can be made known twice.
  std::deque<Range> freed;
  std::atomic<Word> version = 0;
};

struct Heap {
  std::mutex mutex;
  std::map<void*, Word> live;
  Word used = 0;
  std::deque<Range> quarantine;  ///< Freed, but not yet to be handed out again.
  Word quarantined = 0;
};

// Neither is destroyed, because memory may be freed while the process exits.
Registry& registry = *new Registry;
Heap& heap = *new Heap;

void add(const void* address, Word size, std::shared_ptr<Written> written) {
  const std::lock_guard lock(registry.mutex);
  registry.live.emplace(address_of(address),
                        KnownAllocation{{address_of(address), size}, 0, all_devices, std::move(written)});
}

std::optional<Range> find_freed(Word address) {
  const std::shared_lock lock(registry.mutex);
  for (auto range = registry.freed.rbegin(); range != registry.freed.rend(); ++range) {
    if (range->holds(address)) return *range;
  }
  return std::nullopt;
}

/// The closest allocation, if it is close enough to be the one that was meant.
std::optional<Range> find_neighbour(Word address) {
  const std::shared_lock lock(registry.mutex);
  const auto after = registry.live.upper_bound(address);
  std::optional<Range> best;
  const auto consider = [&](const Range& range) {
    if (distance(address, range) <= std::max<Word>(range.size, 1 << 16) &&
        (!best || distance(address, range) < distance(address, *best))) {
      best = range;
    }
  };
  if (after != registry.live.begin()) consider(std::prev(after)->second);
  if (after != registry.live.end()) consider(after->second);
  return best;
}

}  // namespace

void add_allocation(const void* address, std::size_t size, bool starts_unset) {
  add(address, size, starts_unset ? std::make_shared<Written>(size) : nullptr);
}

Word allocations_version() { return registry.version; }

void set_reach(const void* address, int home, Devices reach) {
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.live.find(address_of(address));
  if (found == registry.live.end()) return;
  found->second.home = home;
  found->second.reach = reach;
}

void remove_allocation(const void* address) {
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.live.find(address_of(address));
  if (found == registry.live.end()) return;
  registry.freed.push_back(found->second);
  if (registry.freed.size() > remembered_frees) registry.freed.pop_front();
  registry.live.erase(found);
  ++registry.version;
}

std::optional<KnownAllocation> find_allocation(Word address) {
  const std::shared_lock lock(registry.mutex);
  auto entry = registry.live.upper_bound(address);
  for (int tries = 0; tries < 4 && entry != registry.live.begin(); ++tries) {
    --entry;
    if (entry->second.holds(address)) return entry->second;
  }
  return std::nullopt;
}

Word distance(Word address, Range range) {
  return address < range.start ? range.start - address : address > range.end() ? address - range.end() : 0;
}

std::string describe_size(Word bytes) { return concat(bytes, bytes == 1 ? " byte" : " bytes"); }

std::string describe_position(Word address, Range range, std::string_view name) {
  const std::string whole = concat(name, " of ", describe_size(range.size));
  if (address < range.start) return concat(describe_size(range.start - address), " before the start of ", whole);
  if (address == range.end()) return concat("just past the end of ", whole);
  if (address > range.end()) return concat(describe_size(address - range.end()), " past the end of ", whole);
  return concat(describe_size(address - range.start), " into ", whole);
}

bool was_freed(Word address) {
  // Freed addresses come into use again, so what lies right beside a live allocation is an overrun of that.
  const std::optional<Range> neighbour = find_neighbour(address);
  return find_freed(address) && (!neighbour || distance(address, *neighbour) >= heap_gap);
}

std::string describe_stray_access(Word address) {
  if (address < 1 << 16) return "through a null pointer";
  if (const auto freed = find_freed(address); freed && was_freed(address)) {
    return describe_position(address, *freed, "a freed allocation");
  }
  const std::optional<Range> neighbour = find_neighbour(address);
  return neighbour ? describe_position(address, *neighbour, "an allocation")
                   : "outside all memory that the device can reach";
}

void* heap_allocate(Word size, Word alignment, const std::shared_ptr<Written>& written) {
  const std::lock_guard lock(heap.mutex);
  const Word limit = heap_limit();
  void* address = nullptr;
  if (size > limit || heap.used + size > limit || !std::has_single_bit(alignment)) return nullptr;
  if (posix_memalign(&address, std::max<Word>(alignment, 16), size + heap_gap) != 0) return nullptr;
  heap.used += heap.live[address] = size;
  if (written) std::memset(address, 0, size);
  add(address, size, written);
  return address;
}

bool heap_free(void* address) {
  const std::lock_guard lock(heap.mutex);
  const auto found = heap.live.find(address);
  if (found == heap.live.end()) return false;
  remove_allocation(address);
  heap.used -= found->second;
  heap.quarantined += heap.quarantine.emplace_back(Range{address_of(address), found->second + heap_gap}).size;
  heap.live.erase(found);
  for (; heap.quarantined > quarantine_bytes; heap.quarantine.pop_front()) {
    heap.quarantined -= heap.quarantine.front().size;
    std::free(reinterpret_cast<void*>(heap.quarantine.front().start));
  }
  return true;
}

}  // namespace cupola::cpu
