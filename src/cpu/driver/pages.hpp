// Memory from the operating system. It takes up no physical memory until it is touched.
#pragma once

#include "cpu/driver/api.hpp"

namespace cupola::cpu::api {

std::size_t page_size();

/// Names a range of a shared file to another process. It fills the driver's 64-byte handles.
struct Ticket {
  static Ticket read(const void* handle);
  void write(void* handle) const;

  std::uint64_t magic, process, descriptor, inode, offset, size, unused[2];
};

/// A file in memory, which other processes can map.
class SharedFile {
 public:
  SharedFile() = default;
  SharedFile(SharedFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  SharedFile& operator=(SharedFile&& other) noexcept;
  ~SharedFile();

  static SharedFile create(std::size_t size);

  /// Opens the file of another process, which must still have it open.
  static SharedFile open(const Ticket& ticket);

  /// Duplicates a descriptor that `exported` returned, here or elsewhere.
  static SharedFile imported(int descriptor);

  /// A new descriptor, which the caller closes.
  int exported() const;

  Ticket ticket(std::size_t offset, std::size_t size) const;
  bool holds(const Ticket& ticket) const;
  std::size_t size() const;
  void resize(std::size_t size) const;
  void discard(std::size_t offset, std::size_t size) const;

  /// Maps a part of the file in place of what is at `address`.
  void map_at(CUdeviceptr address, std::size_t size, std::size_t offset) const;

  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  explicit SharedFile(int descriptor) : descriptor_(descriptor) {}
  int descriptor_ = -1;
};

/// A range of addresses with an unused gap behind it. It is not reused for a while after its destruction, so that the
/// checks can tell a stale pointer from a new allocation.
class Pages : Immovable {
 public:
  explicit Pages(std::size_t size, std::size_t alignment = 0);
  Pages(std::size_t size, const SharedFile& file, std::size_t offset);
  ~Pages();

  CUdeviceptr address() const { return address_; }

  /// Moves the first `size` bytes into a new file, keeping their address and contents.
  SharedFile make_shareable(std::size_t size) const;

 private:
  CUdeviceptr start_, address_;
  std::size_t length_;
};

/// Replaces whole pages with fresh ones, giving their physical memory back.
void blank(CUdeviceptr address, std::size_t size);

/// Whether the process has memory at both ends of the range that is not a destroyed `Pages`.
bool is_host_memory(CUdeviceptr address, std::size_t size);

}  // namespace cupola::cpu::api
