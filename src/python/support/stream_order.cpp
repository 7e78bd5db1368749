#include "python/support/stream_order.hpp"

#include "cupola/stream.hpp"
#include "driver/driver.hpp"

namespace cupola::python {
namespace {

bool is_legacy(CUstream stream) { return same_stream(stream, CU_STREAM_LEGACY); }

bool is_blocking(CUstream stream) {
  if (stream == CU_STREAM_PER_THREAD) return true;
  unsigned flags = 0;
  CUPOLA_CALL(cuStreamGetFlags, stream, &flags);
  return (flags & CU_STREAM_NON_BLOCKING) == 0;
}

}  // namespace

bool is_capturing(CUstream stream) {
  if (is_legacy(stream)) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUPOLA_CALL(cuStreamIsCapturing, stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void order_streams(CUstream earlier, CUstream later) {
  if (same_stream(earlier, later)) return;
  if (is_capturing(earlier) ? is_legacy(later) : is_capturing(later)) return;
  if ((is_legacy(earlier) && is_blocking(later)) || (is_legacy(later) && is_blocking(earlier))) return;

  // An event must belong to the context of the stream that records it.
  const Stream source = Stream::from_handle(earlier);
  const Event event = source.record();
  CUPOLA_CALL(cuStreamWaitEvent, later, event.handle(), 0);
}

void hand_back(CUstream consumer, CUstream producer) {
  if (!same_stream(consumer, producer) && is_capturing(consumer) == is_capturing(producer)) {
    order_streams(consumer, producer);
  }
}

}  // namespace cupola::python
