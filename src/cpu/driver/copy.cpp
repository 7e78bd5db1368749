#include "cpu/driver/copy.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/driver/array.hpp"
#include "cpu/driver/shuffle.hpp"
#include "cpu/driver/stream.hpp"

namespace cupola::cpu::api {
namespace {

constexpr std::size_t quick_bytes = 64 << 10;   // Moving these takes less time than waking a thread.
constexpr std::size_t staged_bytes = 16 << 20;  // Beyond these, a copy from pageable memory waits for the stream.

/// a * b + c
std::size_t extent(std::size_t a, std::size_t b, std::size_t c = 0) {
  std::size_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result),
          "the extents are too large");
  return result;
}

/// One side of a copy, as the caller describes it.
struct Place {
  CUmemorytype type;
  CUdeviceptr address = 0;
  CUarray array = nullptr;
  std::size_t x = 0, y = 0, z = 0, pitch = 0, height = 0;
};

Place on_host(const void* pointer) { return {CU_MEMORYTYPE_HOST, reinterpret_cast<CUdeviceptr>(pointer)}; }
Place on_device(CUdeviceptr address) { return {CU_MEMORYTYPE_DEVICE, address}; }
Place anywhere(CUdeviceptr address) { return {CU_MEMORYTYPE_UNIFIED, address}; }
Place in_array(CUarray array, std::size_t offset) { return {CU_MEMORYTYPE_ARRAY, 0, array, offset}; }

// The driver's three structs for copies name their fields alike.
#define CUPOLA_PLACE(copy, side)                                                                                  \
  Place {                                                                                                         \
    (copy).side##MemoryType,                                                                                      \
        (copy).side##MemoryType == CU_MEMORYTYPE_HOST ? on_host((copy).side##Host).address : (copy).side##Device, \
        (copy).side##Array, (copy).side##XInBytes, (copy).side##Y, 0, (copy).side##Pitch                          \
  }

template <class Parameters>
std::pair<Place, Place> places_of(const Parameters& copy) {
  Place from = CUPOLA_PLACE(copy, src), to = CUPOLA_PLACE(copy, dst);
  if constexpr (requires { copy.Depth; }) {
    from.z = copy.srcZ;
    from.height = copy.srcHeight;
    to.z = copy.dstZ;
    to.height = copy.dstHeight;
  }
  return {from, to};
}

CUDA_MEMCPY3D between(const Place& from, const Place& to, std::size_t width, std::size_t height = 1,
                      std::size_t depth = 1) {
  const auto host = [](const Place& place) {
    return reinterpret_cast<void*>(place.type == CU_MEMORYTYPE_HOST ? place.address : 0);
  };
  const auto device = [](const Place& place) { return place.type == CU_MEMORYTYPE_HOST ? 0 : place.address; };
  // clang-format off
  return {from.x, from.y, from.z, 0, from.type, host(from), device(from), from.array, nullptr, from.pitch, from.height,
          to.x,   to.y,   to.z,   0, to.type,   host(to),   device(to),   to.array,   nullptr, to.pitch,   to.height,
          width, height, depth};
  // clang-format on
}

bool blocks_host(const Allocation& memory) { return memory.residence != Residence::device || memory.sync_memops; }

Copy::Side resolve(Place place, const CUDA_MEMCPY3D& copy) {
  require(place.type >= CU_MEMORYTYPE_HOST && place.type <= CU_MEMORYTYPE_UNIFIED, "the memory type is unknown");
  Copy::Side side;
  const std::size_t right = extent(1, place.x, copy.WidthInBytes), bottom = extent(1, place.y, copy.Height);
  if (place.type == CU_MEMORYTYPE_ARRAY) {
    Array& array = find<Array>(place.array);
    require(right <= array.row_bytes() && bottom <= array.rows() && extent(1, place.z, copy.Depth) <= array.layers(),
            "the copy does not fit the array");
    require(place.x % array.element_size == 0 && right % array.element_size == 0, "the copy splits an element");
    place = {place.type, array.memory->address, nullptr, place.x, place.y, place.z, array.row_bytes(), array.rows()};
    side.owner = share(array);
  }
  require(place.address != 0, "the address is null");
  require(place.pitch >= right || (copy.Height == 1 && copy.Depth == 1), "the pitch is less than a row");
  require(place.height >= bottom || copy.Depth == 1, "the height is less than a layer");
  side.pitch = place.pitch;
  side.slice = extent(place.pitch, place.height);
  side.address = extent(place.z, side.slice, extent(place.y, side.pitch, extent(1, place.x, place.address)));
  side.span = extent(copy.Depth - 1, side.slice, extent(copy.Height - 1, side.pitch, copy.WidthInBytes));

  // A host buffer may begin in registered memory and go on beyond it.
  const Allocation* known = allocation_at(side.address);
  const bool may_be_pageable = place.type == CU_MEMORYTYPE_HOST || place.type == CU_MEMORYTYPE_UNIFIED;
  side.is_pageable = may_be_pageable && (known == nullptr || (known->origin == Origin::registered &&
                                                              side.span > known->address + known->size - side.address));
  require(!side.is_pageable || is_host_memory(side.address, side.span), "the address is in no allocation");
  side.is_on_host = side.is_pageable || check_range(side.address, side.span).residence == Residence::host;
  side.blocks = !side.is_pageable && blocks_host(*known);
  return side;
}

void move_rows(const Copy::Side& from, const Copy::Side& to, const CUDA_MEMCPY3D& shape) {
  for (std::size_t z = 0; z < shape.Depth; ++z) {
    for (std::size_t y = 0; y < shape.Height; ++y) {
      std::memmove(reinterpret_cast<void*>(to.row(y, z)), reinterpret_cast<void*>(from.row(y, z)), shape.WidthInBytes);
    }
  }
}

/// Reads the source now, so that the caller may reuse it.
void stage(Copy& copy) {
  const std::shared_ptr<char[]> bytes(new char[copy.bytes()]);
  Copy::Side staged{{reinterpret_cast<CUdeviceptr>(bytes.get()), copy.parameters.WidthInBytes,
                     copy.parameters.WidthInBytes * copy.parameters.Height}};
  staged.is_pageable = true;
  staged.owner = bytes;
  move_rows(copy.from, staged, copy.parameters);
  copy.from = std::move(staged);
}

void run_now(Stream& stream, const Operation& operation) {
  stream.run_in_order([&] { operation.run(*current_cancellation()); });
}

void copy_async(const CUDA_MEMCPY3D& parameters, CUstream handle) {
  const auto stream = stream_of(handle);
  const auto copy = std::make_shared<Copy>(parameters);
  if (copy->bytes() == 0) return;
  if (stream->capture != nullptr) return stream->submit(copy);
  const bool is_late = shuffle() != nullptr;
  if (copy->to.is_pageable || (is_late && copy->from.is_on_host && copy->to.is_on_host)) return run_now(*stream, *copy);
  if (copy->from.is_pageable) {
    if (!is_late && (copy->bytes() > staged_bytes || stream->predecessors().empty())) return run_now(*stream, *copy);
    stage(*copy);
  }
  stream->submit(copy);
}

const Context& context_of(const Copy::Side& side) {
  const Allocation& memory = *allocation_at(side.address);
  return memory.context != nullptr ? *memory.context : primary_context(memory.device);
}

/// Without a stream, such a copy follows all earlier work of both devices, and precedes all later work.
void copy_between_devices(Stream& stream, const std::shared_ptr<Copy>& copy) {
  const Context &from = context_of(copy->from), &to = context_of(copy->to);
  const TaskPtr task = stream.enqueue([copy, cancelled = current_cancellation()] { copy->run(*cancelled); },
                                      copy->pace(), unfinished_work_on(only(from.device) | only(to.device)));
  hold_context(from, task);
  hold_context(to, task);
}

void copy_sync(const CUDA_MEMCPY3D& parameters) {
  const auto stream = stream_of(nullptr);
  const auto copy = std::make_shared<Copy>(parameters);
  if (copy->bytes() == 0) return;
  if (copy->from.blocks || copy->to.blocks || copy->to.is_pageable) return run_now(*stream, *copy);
  if (copy->from.is_pageable) {
    if (shuffle() == nullptr) return run_now(*stream, *copy);
    // The call waits for the stream and reads the source, but the bytes may reach the device after it has returned.
    stream->run_in_order([&] { stage(*copy); });
  } else if (stream->capture == nullptr && context_of(copy->from).device != context_of(copy->to).device) {
    return copy_between_devices(*stream, copy);
  }
  stream->submit(copy);
}

CUDA_MEMCPY3D generalised(const CUDA_MEMCPY2D* copy) {
  const auto [from, to] = places_of(at(copy));
  return between(from, to, copy->WidthInBytes, copy->Height);
}

CUDA_MEMCPY3D generalised(const CUDA_MEMCPY3D_PEER* copy) {
  const auto [from, to] = places_of(at(copy));
  return between(from, to, copy->WidthInBytes, copy->Height, copy->Depth);
}

struct BatchedCopy {
  CUDA_MEMCPY3D parameters;
  CUmemcpySrcAccessOrder order;
};

void copy_batch(const std::vector<BatchedCopy>& copies, CUstream handle) {
  const auto stream = stream_of(handle);
  require(!copies.empty());
  require(!stream->is_legacy, "a batch cannot use the legacy stream");
  stream->predecessors();  // A batch cannot be captured.
  for (const BatchedCopy& copy : copies) require(Copy(copy.parameters).bytes() != 0, "a copy of the batch is empty");
  for (const auto& [parameters, order] : copies) {
    if (order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL) {
      run_now(*stream, Copy(parameters));
    } else {
      copy_async(parameters, handle);
    }
  }
}

void check_order(CUmemcpySrcAccessOrder order) {
  require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY,
          "the order of access to the source is not set");
}

Place place_of(const CUmemcpy3DOperand& operand, const CUextent3D& size, std::size_t element) {
  if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
    const auto& [array, offset] = operand.op.array;
    return {CU_MEMORYTYPE_ARRAY, 0, array, offset.x * element, offset.y, offset.z};
  }
  require(operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER);
  const auto& linear = operand.op.ptr;
  return {.type = CU_MEMORYTYPE_UNIFIED,
          .address = linear.ptr,
          .pitch = (linear.rowLength != 0 ? linear.rowLength : size.width) * element,
          .height = linear.layerHeight != 0 ? linear.layerHeight : size.height};
}

template <class Element>
void fill_rows(const CUDA_MEMSET_NODE_PARAMS& fill) {
  for (std::size_t y = 0; y < fill.height; ++y) {
    std::fill_n(reinterpret_cast<Element*>(fill.dst + y * fill.pitch), fill.width, static_cast<Element>(fill.value));
  }
}

/// Without a stream, a fill waits only if it is of host or managed memory.
template <class Element>
void fill(std::optional<CUstream> handle, CUdeviceptr address, Element value, std::size_t width, std::size_t pitch = 0,
          std::size_t height = 1) {
  const auto stream = stream_of(handle.value_or(nullptr));
  if (width == 0 || height == 0) return;
  const auto operation =
      std::make_shared<Fill>(CUDA_MEMSET_NODE_PARAMS{address, pitch, value, sizeof value, width, height});
  if (const Allocation& target = *allocation_at(address); (target.reach() & only(stream->context.device)) == 0) {
    fail(CUDA_ERROR_INVALID_VALUE, concat("the memory is on device ", target.device, ", to which the stream's device ",
                                          stream->context.device, " has no peer access"));
  }
  if (!handle && operation->blocks) return run_now(*stream, *operation);
  stream->submit(operation);
}

}  // namespace

Copy::Copy(const CUDA_MEMCPY3D& given) : Operation(CU_GRAPH_NODE_TYPE_MEMCPY), parameters(given) {
  if (extent(extent(given.WidthInBytes, given.Height), given.Depth) == 0) return;
  const auto [source, target] = places_of(given);
  from = resolve(source, given);
  to = resolve(target, given);
  require(to.is_pageable || allocation_at(to.address)->access != CU_MEM_ACCESS_FLAGS_PROT_READ,
          "the destination is mapped for reading only");
}

void Copy::run(const std::atomic<bool>&) const {
  if (bytes() == 0) return;
  const auto pin = [](const Side& side) {
    return side.is_pageable ? std::vector<AllocationPtr>() : pin_range(side.address, side.span);
  };
  const auto source = pin(from), target = pin(to);
  std::optional<Unlocked> unlocked;
  if (pace() == Pace::slow) unlocked.emplace();
  if (!to.is_on_host) note_write(to, from, {parameters.WidthInBytes, parameters.Height, parameters.Depth});
  move_rows(from, to, parameters);
}

Pace Copy::pace() const { return bytes() <= quick_bytes ? Pace::quick : Pace::slow; }

std::string Copy::describe() const {
  return concat(bytes(), " bytes from ", hex(from.address), " to ", hex(to.address));
}

Fill::Fill(const CUDA_MEMSET_NODE_PARAMS& given) : Operation(CU_GRAPH_NODE_TYPE_MEMSET), parameters(given) {
  const unsigned element = given.elementSize;
  require(element == 1 || element == 2 || element == 4, "an element has 1, 2 or 4 bytes");
  require(given.width != 0 && given.height != 0, "an extent is zero");
  require(given.dst % element == 0, "the address is not aligned to the element");
  const std::size_t row = extent(given.width, element);
  require(given.height == 1 || (given.pitch >= row && given.pitch % element == 0),
          "the pitch is less than a row, or not a multiple of the element");
  span = extent(given.height - 1, given.pitch, row);
  const Allocation& target = check_range(given.dst, span);
  require(target.access != CU_MEM_ACCESS_FLAGS_PROT_READ, "the destination is mapped for reading only");
  blocks = blocks_host(target);
}

void Fill::run(const std::atomic<bool>&) const {
  const auto pinned = pin_range(parameters.dst, span);
  std::optional<Unlocked> unlocked;
  if (pace() == Pace::slow) unlocked.emplace();
  note_write({parameters.dst, parameters.pitch}, {}, {parameters.width * parameters.elementSize, parameters.height, 1});
  if (parameters.elementSize == 1) return fill_rows<std::uint8_t>(parameters);
  if (parameters.elementSize == 2) return fill_rows<std::uint16_t>(parameters);
  fill_rows<std::uint32_t>(parameters);
}

Pace Fill::pace() const { return span <= quick_bytes ? Pace::quick : Pace::slow; }

std::string Fill::describe() const {
  return concat(parameters.height, " x ", parameters.width, " elements of ", parameters.elementSize, " bytes at ",
                hex(parameters.dst), " become ", parameters.value);
}

/// Defines a copy of `size` bytes and its form that takes a stream.
#define CUPOLA_COPY(name, version, source, target, ...)                                                            \
  CUPOLA_API(cuMemcpy##name, version, __VA_ARGS__, std::size_t size) { copy_sync(between(source, target, size)); } \
  CUPOLA_API(cuMemcpy##name##Async, version, __VA_ARGS__, std::size_t size, CUstream stream) {                     \
    copy_async(between(source, target, size), stream);                                                             \
  }

/// Defines the four fills with elements of one size.
#define CUPOLA_FILL(bits, Element)                                                                                \
  CUPOLA_API(cuMemsetD##bits, 3020, CUdeviceptr to, Element value, std::size_t count) {                           \
    fill(std::nullopt, to, value, count);                                                                         \
  }                                                                                                               \
  CUPOLA_API(cuMemsetD##bits##Async, 3020, CUdeviceptr to, Element value, std::size_t count, CUstream stream) {   \
    fill(stream, to, value, count);                                                                               \
  }                                                                                                               \
  CUPOLA_API(cuMemsetD2D##bits, 3020, CUdeviceptr to, std::size_t pitch, Element value, std::size_t width,        \
             std::size_t height) {                                                                                \
    fill(std::nullopt, to, value, width, pitch, height);                                                          \
  }                                                                                                               \
  CUPOLA_API(cuMemsetD2D##bits##Async, 3020, CUdeviceptr to, std::size_t pitch, Element value, std::size_t width, \
             std::size_t height, CUstream stream) {                                                               \
    fill(stream, to, value, width, pitch, height);                                                                \
  }

CUPOLA_COPY(, 4000, anywhere(from), anywhere(to), CUdeviceptr to, CUdeviceptr from)
CUPOLA_COPY(Peer, 4000, on_device(from), on_device(to), CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext)
CUPOLA_COPY(HtoD, 3020, on_host(from), on_device(to), CUdeviceptr to, const void* from)
CUPOLA_COPY(DtoH, 3020, on_device(from), on_host(to), void* to, CUdeviceptr from)
CUPOLA_COPY(DtoD, 3020, on_device(from), on_device(to), CUdeviceptr to, CUdeviceptr from)
CUPOLA_COPY(HtoA, 3020, on_host(from), in_array(to, offset), CUarray to, std::size_t offset, const void* from)
CUPOLA_COPY(AtoH, 3020, in_array(from, offset), on_host(to), void* to, CUarray from, std::size_t offset)
CUPOLA_FILL(8, unsigned char)
CUPOLA_FILL(16, unsigned short)
CUPOLA_FILL(32, unsigned)

CUPOLA_API(cuMemcpyDtoA, 3020, CUarray to, std::size_t offset, CUdeviceptr from, std::size_t size) {
  copy_sync(between(on_device(from), in_array(to, offset), size));
}

CUPOLA_API(cuMemcpyAtoD, 3020, CUdeviceptr to, CUarray from, std::size_t offset, std::size_t size) {
  copy_sync(between(in_array(from, offset), on_device(to), size));
}

CUPOLA_API(cuMemcpyAtoA, 3020, CUarray to, std::size_t to_offset, CUarray from, std::size_t from_offset,
           std::size_t size) {
  copy_sync(between(in_array(from, from_offset), in_array(to, to_offset), size));
}

CUPOLA_API(cuMemcpy2D, 3020, const CUDA_MEMCPY2D* copy) { copy_sync(generalised(copy)); }
CUPOLA_API(cuMemcpy2DUnaligned, 3020, const CUDA_MEMCPY2D* copy) { copy_sync(generalised(copy)); }
CUPOLA_API(cuMemcpy3D, 3020, const CUDA_MEMCPY3D* copy) { copy_sync(at(copy)); }
CUPOLA_API(cuMemcpy3DPeer, 4000, const CUDA_MEMCPY3D_PEER* copy) { copy_sync(generalised(copy)); }
CUPOLA_API(cuMemcpy3DAsync, 3020, const CUDA_MEMCPY3D* copy, CUstream stream) { copy_async(at(copy), stream); }

CUPOLA_API(cuMemcpy2DAsync, 3020, const CUDA_MEMCPY2D* copy, CUstream stream) { copy_async(generalised(copy), stream); }

CUPOLA_API(cuMemcpy3DPeerAsync, 4000, const CUDA_MEMCPY3D_PEER* copy, CUstream stream) {
  copy_async(generalised(copy), stream);
}

CUPOLA_API(cuMemcpyBatchAsync, 13000, CUdeviceptr* to, CUdeviceptr* from, std::size_t* sizes, std::size_t count,
           CUmemcpyAttributes* attributes, std::size_t* starts, std::size_t attribute_count, CUstream stream) {
  require(to != nullptr && from != nullptr && sizes != nullptr);
  require(attribute_count != 0 && attribute_count <= count && at(starts) == 0);
  for (const CUmemcpyAttributes& attribute : items(attributes, attribute_count)) check_order(attribute.srcAccessOrder);
  std::vector<BatchedCopy> copies;
  for (std::size_t i = 0, which = 0; i < count; ++i) {
    if (which + 1 < attribute_count && starts[which + 1] == i) ++which;
    copies.push_back({between(anywhere(from[i]), anywhere(to[i]), sizes[i]), attributes[which].srcAccessOrder});
  }
  copy_batch(copies, stream);
}

CUPOLA_API(cuMemcpyBatchAsync, 12080, CUdeviceptr* to, CUdeviceptr* from, std::size_t* sizes, std::size_t count,
           CUmemcpyAttributes* attributes, std::size_t* starts, std::size_t attribute_count, std::size_t* failed,
           CUstream stream) {
  give(failed, SIZE_MAX);
  cuMemcpyBatchAsync_13000(to, from, sizes, count, attributes, starts, attribute_count, stream);
}

CUPOLA_API(cuMemcpy3DBatchAsync, 13000, std::size_t count, CUDA_MEMCPY3D_BATCH_OP* batch, unsigned long long flags,
           CUstream stream) {
  require(flags == 0);
  std::vector<BatchedCopy> copies;
  for (const auto& [from, to, size, order, hints] : items(batch, count)) {
    check_order(order);
    const CUmemcpy3DOperand& typed = from.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? from : to;
    const std::size_t element =
        typed.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? find<Array>(typed.op.array.array).element_size : 1;
    copies.push_back({between(place_of(from, size, element), place_of(to, size, element), extent(size.width, element),
                              size.height, size.depth),
                      order});
  }
  copy_batch(copies, stream);
}

CUPOLA_API(cuMemcpy3DBatchAsync, 12080, std::size_t count, CUDA_MEMCPY3D_BATCH_OP* batch, std::size_t* failed,
           unsigned long long flags, CUstream stream) {
  give(failed, SIZE_MAX);
  cuMemcpy3DBatchAsync_13000(count, batch, flags, stream);
}

}  // namespace cupola::cpu::api
