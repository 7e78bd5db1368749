#include "cpu/driver/memory.hpp"

#include <map>

#include "cpu/driver/capture.hpp"
#include "cpu/driver/options.hpp"
#include "cpu/driver/shuffle.hpp"
#include "cpu/driver/stream.hpp"
#include "cpu/engine.hpp"

namespace cupola::cpu::api {
namespace {

auto& known = *new std::map<CUdeviceptr, Allocation*>;
std::array<std::size_t, max_devices> used{};
std::uint64_t last_id = 0;

std::size_t footprint(std::size_t size) { return round_up(size, page_size()); }

/// The last range that starts at or before `address`.
Allocation* preceding(CUdeviceptr address) {
  const auto after = known.upper_bound(address);
  return after == known.begin() ? nullptr : std::prev(after)->second;
}

/// Calls `visit` for each range that these bytes lie in. False if some lie in none.
template <class Visit>
bool cover(CUdeviceptr address, std::size_t size, Visit visit) {
  for (bool first = true;; first = false) {
    Allocation* range = allocation_at(address);
    if (range == nullptr || (!first && range->origin != Origin::mapping)) return false;
    visit(*range);
    const std::size_t room = range->address + range->size - address;
    if (size <= room) return true;
    if (range->origin != Origin::mapping) return false;
    address += room;
    size -= room;
  }
}

void announce_reach(const Allocation& range) {
  if (options().devices > 1 && range.is_live() && range.origin != Origin::variable) {
    set_reach(reinterpret_cast<void*>(range.address), range.device, range.reach());
  }
}

Allocation& allocate_in_context(Residence residence, std::size_t size) {
  Context& context = current_context();
  refuse_unsafe_call();
  const AllocationPtr allocation = allocate(Origin::plain, residence, context.device, size);
  allocation->context = context.root;
  announce_reach(*allocation);
  return *allocation;
}

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

Allocation& host_allocation(const void* pointer) {
  Allocation* allocation = allocation_at(address_of(pointer));
  require(allocation != nullptr && allocation->residence != Residence::device, "the memory is not page-locked");
  return *allocation;
}

}  // namespace

Allocation::Allocation(Origin origin, Residence residence, int device, CUdeviceptr address, std::size_t size)
    : origin(origin), residence(residence), device(device), address(address), size(size), id(++last_id) {
  known[address] = this;
}

Allocation::Allocation(Origin origin, Residence residence, int device, std::unique_ptr<Pages> owned, std::size_t size,
                       bool counted)
    : Allocation(origin, residence, device, owned->address(), size) {
  pages = std::move(owned);
  counted_ = counted;
}

Allocation::~Allocation() {
  if (const auto found = known.find(address); found != known.end() && found->second == this) known.erase(found);
}

void Allocation::begin_life() {
  if (is_live()) return;
  if (counted_) {
    check_room(device, size);
    used[device] += footprint(size);
  }
  life_ = shared_from_this();
  // The host and other processes write the other kinds unseen.
  const bool is_private = (origin == Origin::plain || origin == Origin::pool || origin == Origin::graph) &&
                          residence == Residence::device && handle_types == CU_MEM_HANDLE_TYPE_NONE && counted_;
  if (origin != Origin::variable) add_allocation(reinterpret_cast<void*>(address), size, is_private);
  announce_reach(*this);
}

Devices Allocation::reach() const {
  if (residence != Residence::device) return all_devices;
  Devices devices = only(device);
  if (context == nullptr) return devices;
  for (const Context* accessor : context->accessors) devices |= only(accessor->device);
  return devices;
}

void Allocation::end_life() {
  if (!is_live()) return;
  if (counted_) used[device] -= footprint(size);
  if (origin != Origin::variable) remove_allocation(reinterpret_cast<void*>(address));
  const auto last_reference = std::move(life_);
}

Charge::Charge(int device, std::size_t size) : device_(device), size_(size) {
  check_room(device, size);
  used[device] += size;
}

Charge::~Charge() { used[device_] -= size_; }

std::size_t free_memory(int device) { return total_memory() - std::min(used[device], total_memory()); }

void check_room(int device, std::size_t size) {
  if (size <= free_memory(device)) return;
  fail(CUDA_ERROR_OUT_OF_MEMORY, concat(size, " bytes are wanted, and ", free_memory(device), " of the CPU device's ",
                                        total_memory(), " are free"));
}

AllocationPtr allocate(Origin origin, Residence residence, int device, std::size_t size) {
  check_room(device, size);
  auto allocation = std::make_shared<Allocation>(origin, residence, device, std::make_unique<Pages>(size), size, true);
  allocation->begin_life();
  allocation->claimed = true;
  return allocation;
}

Allocation* allocation_at(CUdeviceptr address) {
  Allocation* range = preceding(address);
  if (range == nullptr || address - range->address >= range->size) return nullptr;
  return range->is_live() || range->claimed || range->origin == Origin::graph ? range : nullptr;
}

AllocationPtr claimed_allocation(CUdeviceptr address) {
  Allocation* range = allocation_at(address);
  require(range != nullptr && range->address == address && range->claimed,
          "the address is not the start of an allocation, or it has been freed");
  return range->shared_from_this();
}

bool overlaps_known_memory(CUdeviceptr address, std::size_t size) {
  const Allocation* range = preceding(address + size - 1);
  return range != nullptr && range->address + range->size > address;
}

Allocation& check_range(CUdeviceptr address, std::size_t size) {
  Allocation* first = allocation_at(address);
  if (first == nullptr) fail(CUDA_ERROR_INVALID_VALUE, concat(hex(address), " is in no allocation"));
  if (!cover(address, size, [](const Allocation& range) { require(range.access != 0, "the mapping has no access"); })) {
    fail(CUDA_ERROR_INVALID_VALUE, concat(size, " bytes from offset ", address - first->address,
                                          " do not fit an allocation of ", first->size, " bytes"));
  }
  return *first;
}

std::vector<AllocationPtr> pin_range(CUdeviceptr address, std::size_t size) {
  std::vector<AllocationPtr> pinned;
  bool is_live = true;
  const bool is_covered = cover(address, size, [&](Allocation& range) {
    is_live &= range.is_live();
    pinned.push_back(range.shared_from_this());
  });
  if (!is_covered || !is_live) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, concat("a copy or fill touches ", size, " freed bytes at ", hex(address)));
  }
  return pinned;
}

void update_reach() {
  for (const auto& [address, range] : known) announce_reach(*range);
}

void free_when_idle(const AllocationPtr& allocation) {
  refuse_unsafe_call();
  allocation->disclaim();
  wait_for({schedule(unfinished_work_on(allocation->reach()), [allocation] { allocation->end_life(); })});
}

void free_memory_of(const Context& context) {
  std::vector<AllocationPtr> owned;
  for (const auto& [address, range] : known) {
    if (range->context == &context) owned.push_back(range->shared_from_this());
  }
  for (const AllocationPtr& allocation : owned) {
    allocation->disclaim();
    allocation->end_life();
  }
}

CUPOLA_API(cuMemGetInfo, 3020, std::size_t* free, std::size_t* total) {
  give(free, free_memory(current_context().device));
  give(total, total_memory());
}

CUPOLA_API(cuMemAlloc, 3020, CUdeviceptr* address, std::size_t size) {
  require(address != nullptr && size != 0);
  *address = allocate_in_context(Residence::device, size).address;
}

CUPOLA_API(cuMemAllocPitch, 3020, CUdeviceptr* address, std::size_t* pitch, std::size_t width, std::size_t height,
           unsigned element_size) {
  require(element_size == 4 || element_size == 8 || element_size == 16, "the element size must be 4, 8 or 16");
  std::size_t size = 0;
  require(!__builtin_mul_overflow(at(pitch) = round_up(width, texture_alignment), height, &size),
          CUDA_ERROR_OUT_OF_MEMORY);
  cuMemAlloc_3020(address, size);
}

CUPOLA_API(cuMemAllocManaged, 6000, CUdeviceptr* address, std::size_t size, unsigned flags) {
  require(address != nullptr && size != 0 && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
  *address = allocate_in_context(Residence::managed, size).address;
}

CUPOLA_API(cuMemFree, 3020, CUdeviceptr address) {
  if (address == 0) return;
  const AllocationPtr allocation = claimed_allocation(address);
  require(allocation->origin == Origin::pool || allocation->origin == Origin::graph ||
              (allocation->origin == Origin::plain && allocation->residence != Residence::host),
          "another call releases this kind of memory");
  if (shuffle() == nullptr || allocation->origin == Origin::plain) return free_when_idle(allocation);
  // The driver does not wait for the users of memory that was allocated in a stream.
  refuse_unsafe_call();
  allocation->disclaim();
  allocation->end_life();
}

CUPOLA_API(cuMemHostAlloc, 2020, void** pointer, std::size_t size, unsigned flags) {
  require(flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  at(pointer) = nullptr;
  if (size == 0) return;
  Allocation& allocation = allocate_in_context(Residence::host, size);
  allocation.host_flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
  *pointer = reinterpret_cast<void*>(allocation.address);
}

CUPOLA_API(cuMemAllocHost, 3020, void** pointer, std::size_t size) { cuMemHostAlloc_2020(pointer, size, 0); }

CUPOLA_API(cuMemFreeHost, 2000, void* pointer) {
  if (pointer == nullptr) return;
  const AllocationPtr allocation = claimed_allocation(address_of(pointer));
  require(allocation->origin == Origin::plain && allocation->residence == Residence::host,
          "another call releases this kind of memory");
  free_when_idle(allocation);
}

CUPOLA_API(cuMemHostRegister, 6050, void* pointer, std::size_t size, unsigned flags) {
  Context& context = current_context();
  refuse_unsafe_call();
  const CUdeviceptr address = address_of(pointer);
  require(size != 0 && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY && is_host_memory(address, size));
  const Allocation* other = allocation_at(address);
  require(other == nullptr || other->origin == Origin::registered, "the memory is the driver's own");
  require(!overlaps_known_memory(address, size), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  const auto allocation =
      std::make_shared<Allocation>(Origin::registered, Residence::host, context.device, address, size);
  allocation->context = context.root;
  allocation->host_flags = (flags & CU_MEMHOSTREGISTER_PORTABLE) | CU_MEMHOSTALLOC_DEVICEMAP;
  allocation->claimed = true;
  allocation->begin_life();
}

CUPOLA_API(cuMemHostUnregister, 4000, void* pointer) {
  const Allocation* found = allocation_at(address_of(pointer));
  require(found != nullptr && found->origin == Origin::registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  free_when_idle(claimed_allocation(address_of(pointer)));
}

CUPOLA_API(cuMemHostGetDevicePointer, 3020, CUdeviceptr* address, void* pointer, unsigned flags) {
  require(flags == 0);
  host_allocation(pointer);
  at(address) = address_of(pointer);
}

CUPOLA_API(cuMemHostGetFlags, 2030, unsigned* flags, void* pointer) { at(flags) = host_allocation(pointer).host_flags; }

CUPOLA_API(cuMemGetAddressRange, 3020, CUdeviceptr* base, std::size_t* size, CUdeviceptr address) {
  const Allocation* allocation = allocation_at(address);
  require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
  give(base, allocation->address);
  give(size, allocation->size);
}

CUPOLA_API(cuIpcGetMemHandle, 4010, CUipcMemHandle* handle, CUdeviceptr address) {
  const AllocationPtr allocation = check_range(address, 1).shared_from_this();
  require(allocation->origin == Origin::plain && allocation->residence == Residence::device,
          "only memory from cuMemAlloc has such a handle");
  if (!allocation->exported) wait_for(unfinished_work(nullptr));  // Nothing may write to it while it moves.
  if (!allocation->exported) allocation->exported = allocation->pages->make_shareable(allocation->size);
  note_exported(reinterpret_cast<void*>(allocation->address));
  allocation->exported.ticket(0, allocation->size).write(at(handle).reserved);
}

CUPOLA_API(cuIpcOpenMemHandle, 11000, CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  Context& context = current_context();
  require(address != nullptr && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  const Ticket ticket = Ticket::read(handle.reserved);
  auto pages = std::make_unique<Pages>(ticket.size, SharedFile::open(ticket), 0);
  const auto allocation = std::make_shared<Allocation>(Origin::imported, Residence::device, context.device,
                                                       std::move(pages), ticket.size, false);
  allocation->context = context.root;
  allocation->claimed = true;
  allocation->begin_life();
  *address = allocation->address;
}

CUPOLA_API(cuIpcCloseMemHandle, 4010, CUdeviceptr address) {
  const AllocationPtr allocation = claimed_allocation(address);
  require(allocation->origin == Origin::imported, "the memory was not opened from a handle");
  free_when_idle(allocation);
}

}  // namespace cupola::cpu::api
