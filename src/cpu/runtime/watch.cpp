#include "cpu/runtime/watch.hpp"

#include "cpu/runtime/races.hpp"
#include "cpu/runtime/report.hpp"
#include "cpu/runtime/unset.hpp"
#include "cpu/runtime/written.hpp"

namespace cupola::cpu {
namespace {

Cluster& cluster_of(ThreadState* state) { return thread_of(state).block->cluster(); }

bool can_race(const Thread& thread, Word address) {
  const Block& block = *thread.block;
  return address - address_of(thread.local) >= thread.local_size &&
         address - address_of(block.parameters) >= block.parameter_size;
}

/// The memory may outlive the module, and with it the site.
std::string describe_origin(const Thread& thread, Word site) {
  Watch& watch = *thread.block->grid().watch;
  const std::uint32_t trail = watch.trails.number(thread, site);
  const std::lock_guard lock(watch.mutex);
  std::string& lines = watch.origins[trail];
  if (lines.empty()) lines = describe_place(thread, site);
  return lines;
}

}  // namespace

bool watch_access(const Thread& thread, Word site, Range bytes, const std::byte* value) {
  const Cluster& cluster = thread.block->cluster();
  const bool is_unset = cluster.unset && cluster.unset->check(thread, site, bytes);
  if (cluster.races && can_race(thread, bytes.start)) cluster.races->check(thread, site, bytes, value);
  return is_unset;
}

void* allocate_watched(const Thread& thread, Word site, Word size, Word alignment) {
  const Block& block = *thread.block;
  std::shared_ptr<Written> written;
  if (block.cluster().unset) written = std::make_shared<Written>(size, describe_origin(thread, site));
  void* const address = heap_allocate(size, alignment, written);
  if (address && block.grid().watch) block.grid().watch->history.forget({address_of(address), size});
  return address;
}

Word abi::watch(ThreadState* state, Word site, Word address, const std::byte* value) {
  const Thread& thread = thread_of(state);
  const translate::Site& described = thread.block->site(site);
  if (described.ignored_bytes == 0) return watch_access(thread, site, {address, described.size}, value);
  bool is_unset = false;
  for (Word i = 0; i < described.size; ++i) {
    if ((described.ignored_bytes >> i & 1) == 0) is_unset |= watch_access(thread, site, {address + i, 1});
  }
  return is_unset;
}

void abi::acquire(ThreadState* state, Word, Word address) {
  cluster_of(state).races->acquire(thread_of(state), address);
}

void abi::fence(ThreadState* state, Word site) { cluster_of(state).races->fence(thread_of(state), site); }

Word abi::load_unset(ThreadState* state, Word site, Word address, Word size) {
  return cluster_of(state).unset->load(thread_of(state), site, {address, size});
}

void abi::store_unset(ThreadState* state, Word site, Word address, Word size, Word taint, Word is_member) {
  cluster_of(state).unset->store(thread_of(state), site, {address, size}, taint, is_member != 0);
}

Word abi::declare_unset(ThreadState* state, Word site) {
  return cluster_of(state).unset->declare(thread_of(state), site);
}

void abi::renew_unset(ThreadState* state, Word, Word address, Word size, Word taint) {
  cluster_of(state).unset->renew(thread_of(state), {address, size}, taint);
}

void abi::use_unset(ThreadState* state, Word site, Word taint, Word use) {
  static constexpr std::string_view uses[] = {"decides a branch", "is used as an index or an address",
                                              "goes into an atomic update"};
  cluster_of(state).unset->fail(thread_of(state), site, taint, uses[use]);
}

}  // namespace cupola::cpu
