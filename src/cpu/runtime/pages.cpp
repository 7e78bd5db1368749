#include "cpu/runtime/pages.hpp"

#include <sys/mman.h>

namespace cupola::cpu {

void Unmap::operator()(std::byte* start) const { munmap(start, size); }

Pages map_pages(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, size, MADV_NOHUGEPAGE);  // Only advice: a huge page would make sparse stacks dense.
  return {static_cast<std::byte*>(start), {size}};
}

}  // namespace cupola::cpu
