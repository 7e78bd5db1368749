#include "cupola/transfer.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "core/profile/activities.hpp"
#include "cupola/work.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

/// The buffers that are not empty, as the driver's batched calls take them.
struct Batch {
  Batch(std::span<const Buffer> buffers, Work& work) {
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      work.uses(buffers[i]);
      if (buffers[i].size() == 0) continue;
      pointers.push_back(buffers[i].handle());
      sizes.push_back(buffers[i].size());
      origins.push_back(i);
      runs.push_back(runs.size());
    }
  }
  std::size_t count() const { return sizes.size(); }
  std::uint64_t bytes() const { return std::reduce(sizes.begin(), sizes.end()); }

  std::vector<CUdeviceptr> pointers;
  std::vector<std::size_t> sizes;
  std::vector<std::size_t> origins;  ///< The index of each among the buffers.
  std::vector<std::size_t> runs;     ///< 0, 1, 2...: each buffer has attributes of its own.
};

Activity copy_between(const Batch& from, const Batch& to) {
  const auto is_on_one_side = [](const Batch& batch) {
    return std::ranges::count(batch.pointers, side_of(batch.pointers[0]), side_of) == std::ssize(batch.pointers);
  };
  Activity copy = copy_of(from.bytes(), side_of(from.pointers[0]), side_of(to.pointers[0]));
  if (!is_on_one_side(from) || !is_on_one_side(to)) copy.name = "in several directions";
  return copy;
}

template <class T>
const T& pick(std::span<const T> one_or_each, std::size_t index) {
  return one_or_each[one_or_each.size() == 1 ? 0 : index];
}

void require_one_or_each(const char* what, std::size_t given, std::size_t buffers) {
  if (given != 1 && given != buffers) {
    throw std::invalid_argument(
        concat("the length of ", what, " (", given, ") does not match the ", buffers, " buffers"));
  }
}

const Buffer& managed(const Buffer& buffer) {
  if (!buffer.is_managed()) throw std::invalid_argument("this operation needs a managed-memory allocation");
  return buffer;
}

Batch managed_batch(std::span<const Buffer> buffers, Work& work) {
  for (const Buffer& buffer : buffers) managed(buffer);
  return {buffers, work};
}

CUmemcpyAttributes native(const CopyOptions& options) {
  CUmemcpyAttributes attributes{};
  attributes.srcAccessOrder = options.src_access_order == SourceAccess::stream ? CU_MEMCPY_SRC_ACCESS_ORDER_STREAM
                              : options.src_access_order == SourceAccess::any
                                  ? CU_MEMCPY_SRC_ACCESS_ORDER_ANY
                                  : CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
  if (options.src_location_hint) attributes.srcLocHint = options.src_location_hint->native();
  if (options.dst_location_hint) attributes.dstLocHint = options.dst_location_hint->native();
  if (options.prefer_overlap_with_compute) attributes.flags = CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE;
  return attributes;
}

void copy_one_by_one(const Stream& stream, std::span<const Buffer> sources, std::span<const Buffer> destinations,
                     std::span<const CopyOptions> options) {
  const bool must_finish = std::any_of(options.begin(), options.end(), [](const CopyOptions& each) {
    return each.src_access_order == SourceAccess::during_api_call;
  });
  if (must_finish && stream.is_capturing()) {
    throw std::invalid_argument("a captured copy cannot read its source during the call");
  }
  for (std::size_t i = 0; i < sources.size(); ++i) destinations[i].copy_from(sources[i], stream);
  if (must_finish) stream.sync();
}

void advise(const Buffer& buffer, CUmem_advise advice, Location location) {
  if (managed(buffer).size() == 0) return;
  const ContextScope scope(Device().context());
  const CUresult result = CUPOLA_TRY(cuMemAdvise, buffer.handle(), buffer.size(), advice, location.native());
  check(result, result == CUDA_ERROR_NOT_SUPPORTED
                    ? "cuMemAdvise (this driver may take advice only for cuMemAllocManaged)"
                    : "cuMemAdvise");
}

int range_attribute(const Buffer& buffer, CUmem_range_attribute which) {
  int value = 0;
  if (managed(buffer).size() == 0) return value;
  const ContextScope scope(Device().context());
  CUPOLA_CALL(cuMemRangeGetAttribute, &value, sizeof value, which, buffer.handle(), buffer.size());
  return value;
}

std::optional<Location> range_location(const Buffer& buffer, CUmem_range_attribute of_type,
                                       CUmem_range_attribute of_id) {
  const auto type = static_cast<CUmemLocationType>(range_attribute(buffer, of_type));
  if (type == CU_MEM_LOCATION_TYPE_INVALID) return {};
  if (type == CU_MEM_LOCATION_TYPE_HOST) return Location::host();
  return Location({type, range_attribute(buffer, of_id)});
}

}  // namespace

void copy_batch(const Stream& stream, std::span<const Buffer> sources, std::span<const Buffer> destinations,
                std::span<const CopyOptions> options) {
  if (sources.size() != destinations.size()) {
    throw std::invalid_argument(
        concat("the length of srcs (", sources.size(), ") does not match that of dsts (", destinations.size(), ")"));
  }
  const CopyOptions defaults;
  if (options.empty()) options = {&defaults, 1};
  require_one_or_each("options", options.size(), sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].size() != destinations[i].size()) {
      throw std::invalid_argument(concat("buffer size mismatch at index ", i, ": the source has ", sources[i].size(),
                                         " bytes and the destination ", destinations[i].size()));
    }
  }
  const CUstream queue = stream.handle();
  if (driver::version() < 13000 || !queue || queue == CU_STREAM_LEGACY || stream.is_capturing()) {
    return copy_one_by_one(stream, sources, destinations, options);
  }
  const ContextScope scope(stream.context_to_enter());
  Work work(stream);
  Batch from(sources, work);
  Batch to(destinations, work);
  if (from.count() == 0) return;
  std::vector<CUmemcpyAttributes> attributes;
  for (const std::size_t origin : from.origins) attributes.push_back(native(pick(options, origin)));
  const Timed timed([&] { return copy_between(from, to); }, queue);
  CUPOLA_CALL(cuMemcpyBatchAsync, to.pointers.data(), from.pointers.data(), from.sizes.data(), from.count(),
              attributes.data(), from.runs.data(), options.size() == 1 ? 1 : from.count(), queue);
}

void prefetch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations) {
  require_one_or_each("locations", locations.size(), buffers.size());
  const ContextScope scope(stream.context_to_enter());
  Work work(stream);
  const Batch batch = managed_batch(buffers, work);
  const CUstream queue = stream.handle();
  const BlockingScope blocking;
  const Timed timed([&] { return Activity{Activity::Kind::copy, "prefetch", false, batch.bytes()}; }, queue);
  for (std::size_t i = 0; i < batch.count(); ++i) {
    CUPOLA_CALL(cuMemPrefetchAsync, batch.pointers[i], batch.sizes[i], pick(locations, batch.origins[i]).native(), 0,
                queue);
  }
}

void discard(const Stream& stream, std::span<const Buffer> buffers) {
  const ContextScope scope(stream.context_to_enter());
  Work work(stream);
  Batch batch = managed_batch(buffers, work);
  if (batch.count() == 0) return;
  const CUstream queue = stream.handle();
  CUPOLA_CALL(cuMemDiscardBatchAsync, batch.pointers.data(), batch.sizes.data(), batch.count(), 0, queue);
}

void discard_and_prefetch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations) {
  require_one_or_each("locations", locations.size(), buffers.size());
  const ContextScope scope(stream.context_to_enter());
  Work work(stream);
  Batch batch = managed_batch(buffers, work);
  if (batch.count() == 0) return;
  std::vector<CUmemLocation> targets;
  for (const std::size_t origin : batch.origins) targets.push_back(pick(locations, origin).native());
  const CUstream queue = stream.handle();
  CUPOLA_CALL(cuMemDiscardAndPrefetchBatchAsync, batch.pointers.data(), batch.sizes.data(), batch.count(),
              targets.data(), batch.runs.data(), batch.count(), 0, queue);
}

bool is_read_mostly(const Buffer& buffer) { return range_attribute(buffer, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY) != 0; }

void set_read_mostly(const Buffer& buffer, bool value) {
  advise(buffer, value ? CU_MEM_ADVISE_SET_READ_MOSTLY : CU_MEM_ADVISE_UNSET_READ_MOSTLY, Location::host());
}

std::optional<Location> preferred_location(const Buffer& buffer) {
  return range_location(buffer, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE,
                        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID);
}

std::optional<Location> last_prefetch_location(const Buffer& buffer) {
  return range_location(buffer, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE,
                        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID);
}

void set_preferred_location(const Buffer& buffer, std::optional<Location> location) {
  advise(buffer, location ? CU_MEM_ADVISE_SET_PREFERRED_LOCATION : CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
         location.value_or(Location::host()));
}

std::vector<Location> accessed_by(const Buffer& buffer) {
  std::vector<Location> locations;
  if (managed(buffer).size() == 0) return locations;
  std::vector<int> ids(Device::count() + 1);
  const ContextScope scope(Device().context());
  CUPOLA_CALL(cuMemRangeGetAttribute, ids.data(), ids.size() * sizeof(int), CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY,
              buffer.handle(), buffer.size());
  for (const int id : ids) {
    if (id != CU_DEVICE_INVALID) locations.push_back(id == CU_DEVICE_CPU ? Location::host() : Location(Device(id)));
  }
  return locations;
}

void set_accessed_by(const Buffer& buffer, Location location, bool value) {
  if (!location.is_device() && location != Location::host()) {
    throw std::invalid_argument("accessed_by takes a device or the host as a whole, not a NUMA node");
  }
  advise(buffer, value ? CU_MEM_ADVISE_SET_ACCESSED_BY : CU_MEM_ADVISE_UNSET_ACCESSED_BY, location);
}

}  // namespace cupola
