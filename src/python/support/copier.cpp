#include "python/support/copier.hpp"

#include <algorithm>
#include <climits>
#include <numeric>
#include <optional>

#include "core/profile/activities.hpp"
#include "cupola/capture.hpp"
#include "cupola/memory_resources.hpp"
#include "driver/driver.hpp"
#include "python/support/array_uses.hpp"
#include "python/support/copy_kernel.hpp"
#include "python/support/reach.hpp"

namespace cupola::python {
namespace {

/// Moving this many bytes more than needed costs less than a second step on the device.
constexpr std::int64_t cheap_bytes = 256 << 10;

std::int64_t byte_count(const ArrayLayout& layout) { return layout.size() * layout.item->size; }

std::int64_t span_of(const ArrayLayout& layout) {
  const AddressRange range = layout.range();
  return static_cast<std::int64_t>(range.end - range.begin);
}

/// A layout without gaps whose axes run in the order and directions of `model`'s. Where `repeated` has a stride of
/// zero, so has the result.
ArrayLayout packed_like(const ArrayLayout& model, const ArrayLayout* repeated = nullptr) {
  unsigned order[max_rank];
  std::iota(order, order + model.rank, 0U);
  std::sort(order, order + model.rank,
            [&](unsigned a, unsigned b) { return std::abs(model.axis[a].stride) < std::abs(model.axis[b].stride); });
  ArrayLayout packed = model;
  std::int64_t step = model.item->size;
  for (const unsigned i : std::span(order, model.rank)) {
    Axis& axis = packed.axis[i];
    if (axis.stride == 0 || (repeated && repeated->axis[i].stride == 0)) {
      axis.stride = 0;
    } else {
      axis.stride = axis.stride < 0 ? -step : step;
      step *= axis.extent;
    }
  }
  return packed;
}

void move_to(ArrayLayout& layout, std::uintptr_t begin) { layout.data += begin - layout.range().begin; }

/// The bytes from the lowest item to the highest, gaps included.
CopyPlan whole_span(const ArrayLayout& target, const ArrayLayout& source) {
  CopyPlan plan(target, source);
  plan.target = target.range().begin;
  plan.source = source.range().begin;
  plan.width = span_of(source);
  plan.depth = 0;
  return plan;
}

/// A host array as the device addresses it, if it can reach all of it.
std::optional<ArrayLayout> mapped_form(const ArrayLayout& host) {
  const AddressRange range = host.range();
  const auto on_device = [](std::uintptr_t address) -> CUdeviceptr {
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    unsigned type = 0;
    CUdeviceptr mapped = 0;
    void* answers[] = {&type, &mapped};
    CUPOLA_CALL(cuPointerGetAttributes, 2, asked, answers, address);
    return type != 0 ? mapped : 0;
  };
  const CUdeviceptr first = on_device(range.begin);
  if (first == 0 || on_device(range.end - 1) != first + (range.end - 1 - range.begin)) return {};
  ArrayLayout mapped = host;
  move_to(mapped, first);
  return mapped;
}

Owner place_in_locked_pages(ArrayLayout& layout) {
  const CaptureRelaxed relaxed;
  const Buffer scratch = std::make_shared<LegacyPinnedMemoryResource>()->allocate(span_of(layout), {});
  move_to(layout, scratch.handle());
  return scratch.share();
}

}  // namespace

void Copier::copy_by_kernel_in(const std::optional<Context>& other, const CopyPlan& plan) const {
  if (!other) return copy_by_kernel(plan, stream_);
  // The detour is no stream of the program's, so it goes by the driver's own calls and takes no part in failures.
  const Event before(Context::require_current()), after(*other);
  const auto detour = std::make_shared<const Stream>(*other);
  work_.keeps_if_captured(detour);
  CUPOLA_CALL(cuEventRecord, before.handle(), stream_);
  {
    const ContextScope scope(*other);
    CUPOLA_CALL(cuStreamWaitEvent, detour->handle(), before.handle(), 0);
    copy_by_kernel(plan, detour->handle());
    CUPOLA_CALL(cuEventRecord, after.handle(), detour->handle());
  }
  CUPOLA_CALL(cuStreamWaitEvent, stream_, after.handle(), 0);
}

bool Copier::copy_by_driver(const CopyPlan& plan, CUmemorytype target, CUmemorytype source) const {
  auto* const host_target = reinterpret_cast<void*>(plan.target);
  const auto* const host_source = reinterpret_cast<const void*>(plan.source);
  if (plan.depth == 0) {
    if (source == CU_MEMORYTYPE_HOST) {
      CUPOLA_CALL(cuMemcpyHtoDAsync, plan.target, host_source, plan.width, stream_);
    } else if (target == CU_MEMORYTYPE_HOST) {
      CUPOLA_CALL(cuMemcpyDtoHAsync, host_target, plan.source, plan.width, stream_);
    } else {
      CUPOLA_CALL(cuMemcpyDtoDAsync, plan.target, plan.source, plan.width, stream_);
    }
    return true;
  }

  const CopyPlan::Loop& rows = plan.loops[0];
  const auto [narrowest, widest] = std::minmax(rows.target_step, rows.source_step);
  if (plan.depth > 1 || narrowest < plan.width || widest > INT_MAX) return false;
  if (plan.width < 256 && rows.count > 4096) return false;  // The copy engines are slow on many short rows.
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = source;
  copy.srcHost = host_source;
  copy.srcDevice = plan.source;
  copy.srcPitch = rows.source_step;
  copy.dstMemoryType = target;
  copy.dstHost = host_target;
  copy.dstDevice = plan.target;
  copy.dstPitch = rows.target_step;
  copy.WidthInBytes = plan.width;
  copy.Height = rows.count;
  const CUresult result = CUPOLA_TRY(cuMemcpy2DAsync, &copy, stream_);
  if (result == CUDA_ERROR_INVALID_VALUE) return false;  // The driver is free to refuse a pitch that it did not pick.
  check(result, "cuMemcpy2DAsync");
  return true;
}

Owner Copier::place_on_device(ArrayLayout& layout) const {
  const CaptureRelaxed relaxed;
  // No pool allocates for a stream that is being captured.
  const Buffer scratch = work_.is_captured()
                             ? std::make_shared<SynchronousMemoryResource>(Device())->allocate(span_of(layout), {})
                             : scratch_(span_of(layout));
  move_to(layout, scratch.handle());
  work_.keeps_if_captured(scratch.share());
  return scratch.share();
}

Owner Copier::place_on_host(ArrayLayout& layout) const {
  if (work_.is_captured()) {
    Owner scratch = place_in_locked_pages(layout);
    work_.keeps(scratch);
    return scratch;
  }
  // The driver has read pageable memory by the time an upload returns.
  const std::shared_ptr<char[]> scratch(new char[span_of(layout)]);
  move_to(layout, reinterpret_cast<std::uintptr_t>(scratch.get()));
  return scratch;
}

void Copier::copy_on_host_in_graph(const ArrayLayout& target, const ArrayLayout& source) const {
  const auto plan = std::make_shared<CopyPlan>(target, source);
  work_.keeps(plan);
  const CUhostFn run = [](void* kept) { copy_on_host(*static_cast<const CopyPlan*>(kept)); };
  CUPOLA_CALL(cuLaunchHostFunc, stream_, run, plan.get());
}

// A kernel reaches page-locked memory quickly only in the order of its addresses, so the device does any reordering.

void Copier::upload_in_order(const ArrayLayout& device, const ArrayLayout& host, const ArrayLayout& mapped) const {
  const bool is_dense = span_of(host) <= 2 * byte_count(host) + cheap_bytes;
  ArrayLayout staged = is_dense ? host : packed_like(host);
  const Owner scratch = place_on_device(staged);
  if (is_dense) {
    copy_by_driver(whole_span(staged, host), CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST);
  } else {
    copy_by_kernel({staged, mapped}, stream_);
  }
  copy(device, staged);
}

void Copier::download_in_order(const ArrayLayout& host, const ArrayLayout& mapped, const ArrayLayout& device) const {
  if (span_of(host) != byte_count(host)) return copy_by_kernel_in(context_beyond_reach(device.data), {mapped, device});
  ArrayLayout staged = host;
  const Owner scratch = place_on_device(staged);
  copy(staged, device);
  copy_by_driver(whole_span(host, staged), CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE);
}

void Copier::upload(const ArrayLayout& device, const ArrayLayout& host) const {
  if (byte_count(device) == 0) return;
  const BlockingScope blocking;
  const Timed timed([&] { return copy_of(byte_count(device), Side::host, Side::device); }, stream_);
  if (copy_by_driver({device, host}, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST)) return;
  if (const auto mapped = mapped_form(host)) return upload_in_order(device, host, *mapped);

  ArrayLayout packed = packed_like(device, byte_count(device) > cheap_bytes ? &host : nullptr);
  const Owner host_scratch = place_on_host(packed);
  if (work_.is_captured()) {
    copy_on_host_in_graph(packed, host);
    return upload(device, packed);
  }
  if (is_page_locked(host)) CUPOLA_CALL(cuStreamSynchronize, stream_);  // A part of it is, so work may yet write there.
  copy_on_host({packed, host});
  if (copy_by_driver({device, packed}, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST)) return;

  ArrayLayout staged = packed;
  const Owner device_scratch = place_on_device(staged);
  copy_by_driver(whole_span(staged, packed), CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST);
  copy(device, staged);
}

void Copier::download(const ArrayLayout& host, const ArrayLayout& device) const {
  if (byte_count(device) == 0) return;
  const BlockingScope blocking;
  const Timed timed([&] { return copy_of(byte_count(device), Side::device, Side::host); }, stream_);
  if (copy_by_driver({host, device}, CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE)) return;
  if (const auto mapped = mapped_form(host)) return download_in_order(host, *mapped, device);

  if (span_of(device) > byte_count(device) + cheap_bytes) {
    ArrayLayout staged = packed_like(host);
    const Owner scratch = place_on_device(staged);
    copy(staged, device);
    download(host, staged);
    return;
  }
  ArrayLayout mirror = device;
  const Owner scratch = place_on_host(mirror);
  copy_by_driver(whole_span(mirror, device), CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE);
  if (work_.is_captured()) return copy_on_host_in_graph(host, mirror);
  CUPOLA_CALL(cuStreamSynchronize, stream_);
  copy_on_host({host, mirror});
}

void Copier::copy(const ArrayLayout& target, const ArrayLayout& source) const {
  if (byte_count(target) == 0) return;
  const BlockingScope blocking;
  const Timed timed([&] { return copy_of(byte_count(target), Side::device, Side::device); }, stream_);
  const AddressRange written = target.range();
  const AddressRange read = source.range();
  if (written.begin < read.end && read.begin < written.end) {
    ArrayLayout staged = packed_like(source);
    const Owner scratch = place_on_device(staged);
    copy(staged, source);
    copy(target, staged);
    return;
  }
  const CopyPlan plan(target, source);
  if (copy_by_driver(plan, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE)) return;
  const auto reader = context_beyond_reach(source.data), writer = context_beyond_reach(target.data);
  if (reader == writer) return copy_by_kernel_in(reader, plan);
  // No one device reaches both, and every device reaches page-locked memory.
  ArrayLayout staged = packed_like(source);
  work_.keeps(place_in_locked_pages(staged));
  copy_by_kernel_in(reader, {staged, source});
  copy_by_kernel_in(writer, {target, staged});
}

}  // namespace cupola::python
