#include "cpu/driver/pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>

namespace cupola::cpu::api {
namespace {

constexpr std::uint64_t ticket_magic = 0x3163'7069'6c70'7563;
constexpr std::size_t gap = 512;
constexpr std::size_t huge_page_threshold = 4 << 20;
constexpr std::size_t quarantine_ranges = 1024;
constexpr std::size_t quarantine_bytes = std::size_t{16} << 30;
constexpr int private_memory = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Range {
  CUdeviceptr start;
  std::size_t length;
};
auto& quarantine = *new std::deque<Range>;
std::size_t quarantined = 0;

void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

void shrink_quarantine(std::size_t ranges) {
  while (quarantine.size() > ranges || quarantined > quarantine_bytes) {
    munmap(pointer(quarantine.front().start), quarantine.front().length);
    quarantined -= quarantine.front().length;
    quarantine.pop_front();
  }
}

void check_system(bool succeeded, const char* call) {
  if (succeeded) return;
  fail(errno == ENOMEM || errno == ENOSPC ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_OPERATING_SYSTEM,
       concat(call, ": ", std::strerror(errno)));
}

struct stat status_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return status;
}

}  // namespace

std::size_t page_size() {
  static const auto size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

Ticket Ticket::read(const void* handle) {
  static_assert(sizeof(Ticket) == CU_IPC_HANDLE_SIZE);
  Ticket ticket;
  std::memcpy(&ticket, handle, sizeof ticket);
  require(ticket.magic == ticket_magic, "the handle was not exported by the CPU device");
  return ticket;
}

void Ticket::write(void* handle) const { std::memcpy(handle, this, sizeof *this); }

SharedFile& SharedFile::operator=(SharedFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

SharedFile::~SharedFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

SharedFile SharedFile::create(std::size_t size) {
  SharedFile file(memfd_create("cupola", MFD_CLOEXEC));
  check_system(file.descriptor_ >= 0, "memfd_create");
  file.resize(size);
  return file;
}

SharedFile SharedFile::open(const Ticket& ticket) {
  if (ticket.process == static_cast<std::uint64_t>(getpid())) {
    fail(CUDA_ERROR_INVALID_CONTEXT, "a handle cannot be opened by the process that exported it");
  }
  const std::string path = concat("/proc/", ticket.process, "/fd/", ticket.descriptor);
  struct stat status{};
  const bool is_there = stat(path.c_str(), &status) == 0 && status.st_ino == ticket.inode;
  SharedFile file(is_there ? ::open(path.c_str(), O_RDWR | O_CLOEXEC) : -1);
  if (!file.holds(ticket)) fail(CUDA_ERROR_INVALID_HANDLE, "the exporting process has ended or has released it");
  return file;
}

SharedFile SharedFile::imported(int descriptor) {
  require(fcntl(descriptor, F_GET_SEALS) >= 0, "the file descriptor was not exported by the CPU device");
  SharedFile file(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  check_system(file.descriptor_ >= 0, "dup");
  return file;
}

int SharedFile::exported() const {
  SharedFile copy = imported(descriptor_);
  return std::exchange(copy.descriptor_, -1);
}

Ticket SharedFile::ticket(std::size_t offset, std::size_t size) const {
  return {ticket_magic,
          static_cast<std::uint64_t>(getpid()),
          static_cast<std::uint64_t>(descriptor_),
          status_of(descriptor_).st_ino,
          offset,
          size};
}

bool SharedFile::holds(const Ticket& ticket) const {
  return *this && status_of(descriptor_).st_ino == ticket.inode && ticket.offset <= size() &&
         ticket.size <= size() - ticket.offset;
}

std::size_t SharedFile::size() const { return status_of(descriptor_).st_size; }

void SharedFile::resize(std::size_t size) const {
  check_system(ftruncate(descriptor_, static_cast<off_t>(size)) == 0, "ftruncate");
}

void SharedFile::discard(std::size_t offset, std::size_t size) const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

void SharedFile::map_at(CUdeviceptr address, std::size_t size, std::size_t offset) const {
  const void* mapped = mmap(pointer(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor_,
                            static_cast<off_t>(offset));
  check_system(mapped != MAP_FAILED, "mmap");
}

Pages::Pages(std::size_t size, std::size_t alignment) : length_(round_up(size + alignment + gap, page_size())) {
  require(length_ > size, CUDA_ERROR_OUT_OF_MEMORY);
  const auto map = [&] { return mmap(nullptr, length_, PROT_READ | PROT_WRITE, private_memory, -1, 0); };
  void* mapped = map();
  if (mapped == MAP_FAILED) {
    shrink_quarantine(0);
    mapped = map();
  }
  check_system(mapped != MAP_FAILED, "mmap");
  if (size >= huge_page_threshold) madvise(mapped, length_, MADV_HUGEPAGE);
  start_ = reinterpret_cast<CUdeviceptr>(mapped);
  address_ = round_up(start_, std::max<std::size_t>(alignment, 1));
}

Pages::Pages(std::size_t size, const SharedFile& file, std::size_t offset) : Pages(size) {
  file.map_at(address_, size, offset);
}

Pages::~Pages() {
  blank(start_, length_);
  quarantine.push_back({start_, length_});
  quarantined += length_;
  shrink_quarantine(quarantine_ranges);
}

SharedFile Pages::make_shareable(std::size_t size) const {
  size = round_up(size, page_size());
  SharedFile file = SharedFile::create(size);
  const Pages copy(size, file, 0);
  const std::string zeros(page_size(), '\0');
  for (std::size_t offset = 0; offset < size; offset += page_size()) {
    if (std::memcmp(pointer(address_ + offset), zeros.data(), page_size()) == 0) continue;  // It stays untouched.
    std::memcpy(pointer(copy.address_ + offset), pointer(address_ + offset), page_size());
  }
  file.map_at(address_, size, 0);
  return file;
}

void blank(CUdeviceptr address, std::size_t size) {
  // If this fails, the old pages stay until they are unmapped.
  static_cast<void>(mmap(pointer(address), size, PROT_READ | PROT_WRITE, private_memory | MAP_FIXED, -1, 0));
}

bool is_host_memory(CUdeviceptr address, std::size_t size) {
  const auto is_mapped = [](CUdeviceptr byte) {
    unsigned char resident = 0;
    return mincore(pointer(byte / page_size() * page_size()), 1, &resident) == 0 || errno != ENOMEM;
  };
  const auto holds_it = [&](const Range& range) { return address - range.start < range.length; };
  return address + size > address && is_mapped(address) && is_mapped(address + size - 1) &&
         std::none_of(quarantine.begin(), quarantine.end(), holds_it);
}

}  // namespace cupola::cpu::api
