#include "cupola/texture.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "core/profile/activities.hpp"
#include "core/release.hpp"
#include "cupola/capture.hpp"
#include "cupola/device.hpp"
#include "driver/array_format.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {

struct detail::ArrayState {
  ~ArrayState() {
    if ((array == nullptr && mipmap == nullptr) || context.is_lost()) return;
    release("an array", [&] {
      const ContextScope scope(context);
      const BlockingScope blocking;
      if (array != nullptr) CUPOLA_CALL(cuArrayDestroy, array);
      if (mipmap != nullptr) CUPOLA_CALL(cuMipmappedArrayDestroy, mipmap);
    });
  }

  Context context;
  ArrayOptions options;
  unsigned levels = 1;
  Owner owner;
  CUarray array = nullptr;  ///< Either is set only if it is owned.
  CUmipmappedArray mipmap = nullptr;
};

namespace {

/// A free waits for all the work of the context and, unlike cuCtxSynchronize, spoils no capture that is under way.
void wait_for_device() {
  const BlockingScope blocking;
  CUdeviceptr byte = 0;
  CUPOLA_CALL(cuMemAlloc, &byte, 1);
  CUPOLA_CALL(cuMemFree, byte);
}

}  // namespace

struct detail::SamplerState {
  ~SamplerState() {
    if ((texture == 0 && surface == 0) || context.is_lost()) return;
    release("a texture or surface", [&] {
      const ContextScope scope(context);
      // Its slot would be given to the next one while a queued kernel may still read it.
      wait_for_device();
      if (texture != 0) CUPOLA_CALL(cuTexObjectDestroy, texture);
      if (surface != 0) CUPOLA_CALL(cuSurfObjectDestroy, surface);
    });
  }

  Context context;
  Owner resource;
  CUtexObject texture = 0;
  CUsurfObject surface = 0;
};

namespace {

std::size_t extent(const ArrayOptions& options, std::size_t axis, std::size_t otherwise) {
  return axis < options.shape.size() ? options.shape[axis] : otherwise;
}

CUDA_ARRAY3D_DESCRIPTOR descriptor_of(const ArrayOptions& options) {
  const auto& shape = options.shape;
  options.format.size();
  if (shape.empty() || shape.size() > 3 || std::find(shape.begin(), shape.end(), 0) != shape.end()) {
    throw std::invalid_argument(
        concat("an array's shape must have 1 to 3 positive extents, got (", join(shape, ", "), ")"));
  }
  return {shape[0],
          extent(options, 1, 0),
          extent(options, 2, 0),
          options.format.channel,
          options.format.channels,
          options.is_surface_load_store ? CUDA_ARRAY3D_SURFACE_LDST : 0U};
}

std::shared_ptr<detail::ArrayState> new_state(const Context& context, ArrayOptions options) {
  auto state = make_state<detail::ArrayState>();
  state->context = context;
  state->options = std::move(options);
  return state;
}

std::shared_ptr<detail::SamplerState> new_state(const Context& context, const ResourceDescriptor& resource) {
  auto state = make_state<detail::SamplerState>();
  state->context = context;
  state->resource = resource.owner();
  return state;
}

void check_within(const Buffer& buffer, std::size_t size) {
  if (size <= buffer.size()) return;
  throw std::invalid_argument(concat("the resource has ", size, " bytes, which exceeds the buffer's ", buffer.size()));
}

CUDA_TEXTURE_DESC sampling_of(const TextureOptions& options) {
  CUDA_TEXTURE_DESC native{.filterMode = options.filter_mode,
                           .maxAnisotropy = options.max_anisotropy,
                           .mipmapFilterMode = options.mipmap_filter_mode,
                           .mipmapLevelBias = options.mipmap_level_bias,
                           .minMipmapLevelClamp = options.min_mipmap_level_clamp,
                           .maxMipmapLevelClamp = options.max_mipmap_level_clamp};
  std::copy(options.address_mode.begin(), options.address_mode.end(), native.addressMode);
  std::copy(options.border_color.begin(), options.border_color.end(), native.borderColor);
  if (!options.normalized_values) native.flags |= CU_TRSF_READ_AS_INTEGER;
  if (options.normalized_coords) native.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  if (options.srgb) native.flags |= CU_TRSF_SRGB;
  if (options.disable_trilinear_optimization) native.flags |= CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
  if (options.seamless_cubemap) native.flags |= CU_TRSF_SEAMLESS_CUBEMAP;
  return native;
}

}  // namespace

std::size_t ElementFormat::size() const {
  if (channels != 1 && channels != 2 && channels != 4) {
    throw std::invalid_argument(concat("num_channels must be 1, 2, or 4, got ", channels));
  }
  if (channel_size(channel) == 0) {
    throw std::invalid_argument(concat("the array format ", hex(channel), " is not one of plain numbers"));
  }
  return channel_size(channel) * channels;
}

OpaqueArray::OpaqueArray(const Context& context, const ArrayOptions& options)
    : Handle(nullptr, new_state(context, options)) {
  const CUDA_ARRAY3D_DESCRIPTOR descriptor = descriptor_of(options);
  const ContextScope scope(context);
  CUPOLA_CALL(cuArray3DCreate, &raw_, &descriptor);
  state_->array = raw_;
}

OpaqueArray OpaqueArray::from_handle(const Context& context, CUarray handle, Owner owner) {
  const ContextScope scope(context);
  CUDA_ARRAY3D_DESCRIPTOR found{};
  CUPOLA_CALL(cuArray3DGetDescriptor, &found, handle);
  ArrayOptions options{
      {found.Width}, {found.Format, found.NumChannels}, (found.Flags & CUDA_ARRAY3D_SURFACE_LDST) != 0};
  if (found.Height != 0 || found.Depth != 0) options.shape.push_back(std::max<std::size_t>(found.Height, 1));
  if (found.Depth != 0) options.shape.push_back(found.Depth);
  auto state = new_state(context, std::move(options));
  state->owner = std::move(owner);
  return {handle, std::move(state)};
}

const Context& OpaqueArray::context() const { return state().context; }
const ArrayOptions& OpaqueArray::options() const { return state().options; }

std::size_t OpaqueArray::size_bytes() const {
  std::size_t size = options().format.size();
  for (const std::size_t length : options().shape) size *= length;
  return size;
}

void OpaqueArray::copy(CUdeviceptr linear, std::size_t size, bool inward, const Stream& stream) const {
  if (size < size_bytes()) {
    throw std::invalid_argument(concat("the ", inward ? "source" : "destination", " has ", size,
                                       " bytes, which is smaller than the array's ", size_bytes()));
  }
  CUDA_MEMCPY3D native{.WidthInBytes = options().shape[0] * options().format.size(),
                       .Height = extent(options(), 1, 1),
                       .Depth = extent(options(), 2, 1)};
  native.srcMemoryType = inward ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_ARRAY;
  native.dstMemoryType = inward ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_UNIFIED;
  (inward ? native.dstArray : native.srcArray) = raw_;
  (inward ? native.srcDevice : native.dstDevice) = linear;
  (inward ? native.srcPitch : native.dstPitch) = native.WidthInBytes;
  (inward ? native.srcHeight : native.dstHeight) = native.Height;
  const Owner kept = share();
  const Stream queue = stream;
  context().require_alive("array");
  const ContextScope scope(context());
  Work work(queue);
  work.keeps_if_captured(kept);
  const auto describe = [&] {
    const Side other = side_of(linear);
    return inward ? copy_of(size_bytes(), other, Side::texture) : copy_of(size_bytes(), Side::texture, other);
  };
  const Timed timed(describe, work.stream());
  CUPOLA_CALL(cuMemcpy3DAsync, &native, queue.handle());
}

void OpaqueArray::copy_from(const Buffer& source, const Stream& stream) const {
  const ContextScope scope(context());
  Work work(stream);
  work.uses(source);
  copy(source.handle(), source.size(), true, stream);
}

void OpaqueArray::copy_to(const Buffer& destination, const Stream& stream) const {
  const ContextScope scope(context());
  Work work(stream);
  work.uses(destination);
  copy(destination.handle(), destination.size(), false, stream);
}

void OpaqueArray::upload(const void* source, std::size_t size, const Stream& stream) const {
  copy(reinterpret_cast<CUdeviceptr>(source), size, true, stream);
}

void OpaqueArray::download(void* destination, std::size_t size, const Stream& stream) const {
  copy(reinterpret_cast<CUdeviceptr>(destination), size, false, stream);
}

MipmappedArray::MipmappedArray(const Context& context, const ArrayOptions& options, unsigned levels)
    : Handle(nullptr, new_state(context, options)) {
  const CUDA_ARRAY3D_DESCRIPTOR descriptor = descriptor_of(options);
  const unsigned most = std::bit_width(*std::max_element(options.shape.begin(), options.shape.end()));
  if (levels < 1 || levels > most) {
    throw std::invalid_argument(concat("num_levels must be within 1 to ", most, " for this shape, got ", levels));
  }
  const ContextScope scope(context);
  CUPOLA_CALL(cuMipmappedArrayCreate, &raw_, &descriptor, levels);
  state_->mipmap = raw_;
  state_->levels = levels;
}

const Context& MipmappedArray::context() const { return state().context; }
const ArrayOptions& MipmappedArray::options() const { return state().options; }
unsigned MipmappedArray::levels() const { return state().levels; }

OpaqueArray MipmappedArray::level(unsigned index) const {
  if (index >= levels()) throw std::invalid_argument(concat("level ", index, " is not below num_levels, ", levels()));
  const ContextScope scope(context());
  CUarray array = nullptr;
  CUPOLA_CALL(cuMipmappedArrayGetLevel, &array, raw_, index);
  return OpaqueArray::from_handle(context(), array, share());
}

ResourceDescriptor::ResourceDescriptor(const OpaqueArray& array)
    : ResourceDescriptor(CU_RESOURCE_TYPE_ARRAY, array.share()) {
  native_.res.array.hArray = array.handle();
}

ResourceDescriptor::ResourceDescriptor(const MipmappedArray& array)
    : ResourceDescriptor(CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, array.share()) {
  native_.res.mipmap.hMipmappedArray = array.handle();
}

ResourceDescriptor ResourceDescriptor::linear(const Buffer& buffer, ElementFormat format, std::size_t size_bytes) {
  check_within(buffer, size_bytes);
  if (size_bytes == 0 || size_bytes % format.size() != 0) {
    throw std::invalid_argument(
        concat("size_bytes must be a positive multiple of the element size, ", format.size(), ", got ", size_bytes));
  }
  ResourceDescriptor resource(CU_RESOURCE_TYPE_LINEAR, buffer.share());
  resource.native_.res.linear = {buffer.handle(), format.channel, format.channels, size_bytes};
  return resource;
}

ResourceDescriptor ResourceDescriptor::pitched(const Buffer& buffer, ElementFormat format, std::size_t width,
                                               std::size_t height, std::size_t pitch_bytes) {
  if (width == 0 || height == 0) throw std::invalid_argument("the width and the height must be positive");
  if (pitch_bytes / format.size() < width) {
    throw std::invalid_argument(concat("pitch_bytes, ", pitch_bytes, ", is less than a row of ", width, " elements"));
  }
  check_within(buffer, height <= SIZE_MAX / pitch_bytes ? height * pitch_bytes : SIZE_MAX);
  ResourceDescriptor resource(CU_RESOURCE_TYPE_PITCH2D, buffer.share());
  resource.native_.res.pitch2D = {buffer.handle(), format.channel, format.channels, width, height, pitch_bytes};
  return resource;
}

TextureObject::TextureObject(const Context& context, const ResourceDescriptor& resource, const TextureOptions& options)
    : Handle(0, new_state(context, resource)) {
  const CUDA_TEXTURE_DESC sampling = sampling_of(options);
  const ContextScope scope(context);
  CUPOLA_CALL(cuTexObjectCreate, &raw_, &resource.native(), &sampling, nullptr);
  state_->texture = raw_;
}

SurfaceObject::SurfaceObject(const Context& context, const OpaqueArray& array) : Handle(0, new_state(context, array)) {
  if (!array.options().is_surface_load_store) {
    throw std::invalid_argument("a surface needs an array that was created with is_surface_load_store=True");
  }
  const ContextScope scope(context);
  CUPOLA_CALL(cuSurfObjectCreate, &raw_, &ResourceDescriptor(array).native());
  state_->surface = raw_;
}

const Context& TextureObject::context() const { return state().context; }
const Context& SurfaceObject::context() const { return state().context; }

CUtexObject kernel_argument(const TextureObject& texture, const Stream& stream) {
  OpenWork::on(stream, [&](Work& work) { work.keeps_if_captured(texture.share()); });
  return texture.handle();
}

CUsurfObject kernel_argument(const SurfaceObject& surface, const Stream& stream) {
  OpenWork::on(stream, [&](Work& work) { work.keeps_if_captured(surface.share()); });
  return surface.handle();
}

}  // namespace cupola
