// Moving memory: batched copies, and advice and prefetching for managed memory.
#pragma once

#include <span>

#include "cupola/location.hpp"

namespace cupola {

enum class SourceAccess {
  stream,           ///< The source is read in stream order.
  during_api_call,  ///< The source has been read when the call returns.
  any,              ///< The source may be read at any time until the copy is done.
};

struct CopyOptions {
  SourceAccess src_access_order = SourceAccess::stream;
  std::optional<Location> src_location_hint;
  std::optional<Location> dst_location_hint;
  bool prefer_overlap_with_compute = false;
};

/// Copies each source to the destination of the same index, in any order. `options` is empty, one for all, or one each.
/// Where the driver has no batches (before CUDA 13, on the legacy stream, under capture) the copies go one by one.
void copy_batch(const Stream& stream, std::span<const Buffer> sources, std::span<const Buffer> destinations,
                std::span<const CopyOptions> options = {});

// All that follows takes managed memory only. `locations` is one for all, or one each.

void prefetch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations);
/// Lets the driver drop the contents instead of migrating them. It needs CUDA 13.
void discard(const Stream& stream, std::span<const Buffer> buffers);
void discard_and_prefetch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations);

bool is_read_mostly(const Buffer& buffer);
void set_read_mostly(const Buffer& buffer, bool value);
std::optional<Location> preferred_location(const Buffer& buffer);
void set_preferred_location(const Buffer& buffer, std::optional<Location> location);
/// Where the last prefetch was to move the pages. Nothing if there was none, or if they differ in that.
std::optional<Location> last_prefetch_location(const Buffer& buffer);
/// The places that keep the memory mapped wherever it moves.
std::vector<Location> accessed_by(const Buffer& buffer);
void set_accessed_by(const Buffer& buffer, Location location, bool value);

}  // namespace cupola
