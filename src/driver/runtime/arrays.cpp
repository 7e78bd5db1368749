// Arrays, textures and surfaces.
#include <texture_types.h>

#include <algorithm>

#include "driver/array_format.hpp"
#include "driver/runtime/calls.hpp"

namespace cupola::driver::runtime {
namespace {

constexpr struct {
  CUarray_format format;
  cudaChannelFormatKind kind;
} formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat},
    {CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat},
};

cudaChannelFormatDesc channels_of(CUarray_format format, unsigned count) {
  const int bits = static_cast<int>(8 * channel_size(format));
  const auto* row = std::ranges::find_if(formats, [&](const auto& each) { return each.format == format; });
  const cudaChannelFormatKind kind = row != std::end(formats) ? row->kind : cudaChannelFormatKindNone;
  return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0, kind};
}

CUresult get_format(const cudaChannelFormatDesc* channels, CUarray_format& format, unsigned& count) {
  if (channels == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (channels->f > cudaChannelFormatKindNone) return CUDA_ERROR_NOT_SUPPORTED;
  for (const auto& row : formats) {
    for (const unsigned tried : {1, 2, 4}) {
      const auto [x, y, z, w, kind] = channels_of(row.format, tried);
      if (x != channels->x || y != channels->y || z != channels->z || w != channels->w || kind != channels->f) continue;
      format = row.format;
      count = tried;
      return CUDA_SUCCESS;
    }
  }
  return error(cudaErrorInvalidChannelDescriptor);
}

CUresult allocate_3d(CUarray* array, const cudaChannelFormatDesc* channels, cudaExtent extent, unsigned flags) {
  CUDA_ARRAY3D_DESCRIPTOR shape = {extent.width, extent.height, extent.depth, {}, 0, flags};
  RETURN_IF_FAILED(get_format(channels, shape.Format, shape.NumChannels));
  return CUPOLA_TRY(cuArray3DCreate, array, &shape);
}

CUresult allocate(CUarray* array, const cudaChannelFormatDesc* channels, size_t width, size_t height, unsigned flags) {
  return allocate_3d(array, channels, {width, height, 0}, flags);
}

CUresult allocate_levels(CUmipmappedArray* array, const cudaChannelFormatDesc* channels, cudaExtent extent,
                         unsigned levels, unsigned flags) {
  CUDA_ARRAY3D_DESCRIPTOR shape = {extent.width, extent.height, extent.depth, {}, 0, flags};
  RETURN_IF_FAILED(get_format(channels, shape.Format, shape.NumChannels));
  return CUPOLA_TRY(cuMipmappedArrayCreate, array, &shape, levels);
}

CUresult release(CUarray array) { return array ? CUPOLA_TRY(cuArrayDestroy, array) : CUDA_SUCCESS; }

CUresult release_levels(CUmipmappedArray array) {
  return array ? CUPOLA_TRY(cuMipmappedArrayDestroy, array) : CUDA_SUCCESS;
}

CUresult get_info(cudaChannelFormatDesc* channels, cudaExtent* extent, unsigned* flags, CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  RETURN_IF_FAILED(CUPOLA_TRY(cuArray3DGetDescriptor, &shape, array));
  if (channels != nullptr) *channels = channels_of(shape.Format, shape.NumChannels);
  if (extent != nullptr) *extent = {shape.Width, shape.Height, shape.Depth};
  if (flags != nullptr) *flags = shape.Flags;
  return CUDA_SUCCESS;
}

CUresult get_channels(cudaChannelFormatDesc* channels, CUarray array) {
  return get_info(channels, nullptr, nullptr, array);
}

CUresult get_max_texture_width(size_t* width, const cudaChannelFormatDesc* channels, int device) {
  CUarray_format format{};
  unsigned count = 0;
  RETURN_IF_FAILED(get_format(channels, format, count));
  return CUPOLA_TRY(cuDeviceGetTexture1DLinearMaxWidth, width, format, count, device);
}

CUresult to_resource(const cudaResourceDesc* given, CUDA_RESOURCE_DESC& out) {
  if (given == nullptr) return CUDA_ERROR_INVALID_VALUE;
  out = {.resType = static_cast<CUresourcetype>(given->resType)};
  if (given->resType == cudaResourceTypeLinear) {
    const auto& [pointer, channels, size] = given->res.linear;
    out.res.linear = {reinterpret_cast<CUdeviceptr>(pointer), {}, 0, size};
    return get_format(&channels, out.res.linear.format, out.res.linear.numChannels);
  }
  if (given->resType == cudaResourceTypePitch2D) {
    const auto& [pointer, channels, width, height, pitch] = given->res.pitch2D;
    out.res.pitch2D = {reinterpret_cast<CUdeviceptr>(pointer), {}, 0, width, height, pitch};
    return get_format(&channels, out.res.pitch2D.format, out.res.pitch2D.numChannels);
  }
  out.res.array.hArray = reinterpret_cast<CUarray>(given->res.array.array);  // Or the mipmapped array in its place.
  return CUDA_SUCCESS;
}

cudaResourceDesc from_resource(const CUDA_RESOURCE_DESC& given) {
  cudaResourceDesc out = {.resType = static_cast<cudaResourceType>(given.resType)};
  if (given.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& [pointer, format, count, size] = given.res.linear;
    out.res.linear = {reinterpret_cast<void*>(pointer), channels_of(format, count), size};
  } else if (given.resType == CU_RESOURCE_TYPE_PITCH2D) {
    const auto& [pointer, format, count, width, height, pitch] = given.res.pitch2D;
    out.res.pitch2D = {reinterpret_cast<void*>(pointer), channels_of(format, count), width, height, pitch};
  } else {
    out.res.array.array = reinterpret_cast<cudaArray_t>(given.res.array.hArray);
  }
  return out;
}

/// The fields of a texture's description that are flags in the driver's.
constexpr struct {
  int cudaTextureDesc::* field;
  unsigned flag;
} switches[] = {
    {&cudaTextureDesc::sRGB, CU_TRSF_SRGB},
    {&cudaTextureDesc::normalizedCoords, CU_TRSF_NORMALIZED_COORDINATES},
    {&cudaTextureDesc::disableTrilinearOptimization, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION},
    {&cudaTextureDesc::seamlessCubemap, CU_TRSF_SEAMLESS_CUBEMAP},
};

/// The fields that the two descriptions name alike.
template <class To, class From>
To sampling_like(const From& from) {
  To to{};
  const auto assign = []<class Field>(Field& field, auto value) { field = static_cast<Field>(value); };
  for (int i = 0; i < 3; ++i) assign(to.addressMode[i], from.addressMode[i]);
  std::copy_n(from.borderColor, 4, to.borderColor);
  assign(to.filterMode, from.filterMode);
  assign(to.mipmapFilterMode, from.mipmapFilterMode);
  to.maxAnisotropy = from.maxAnisotropy;
  to.mipmapLevelBias = from.mipmapLevelBias;
  to.minMipmapLevelClamp = from.minMipmapLevelClamp;
  to.maxMipmapLevelClamp = from.maxMipmapLevelClamp;
  return to;
}

CUresult create_texture(CUtexObject* texture, const cudaResourceDesc* resource, const cudaTextureDesc* sampling,
                        const CUDA_RESOURCE_VIEW_DESC* view) {
  CUDA_RESOURCE_DESC source;
  RETURN_IF_FAILED(to_resource(resource, source));
  if (sampling == nullptr) return CUDA_ERROR_INVALID_VALUE;
  auto native = sampling_like<CUDA_TEXTURE_DESC>(*sampling);
  if (sampling->readMode == cudaReadModeElementType) native.flags = CU_TRSF_READ_AS_INTEGER;
  for (const auto& [field, flag] : switches) native.flags |= sampling->*field != 0 ? flag : 0;
  return CUPOLA_TRY(cuTexObjectCreate, texture, &source, &native, view);
}

CUresult get_sampling(cudaTextureDesc* out, CUtexObject texture) {
  CUDA_TEXTURE_DESC native;
  RETURN_IF_FAILED(CUPOLA_TRY(cuTexObjectGetTextureDesc, &native, texture));
  *out = sampling_like<cudaTextureDesc>(native);
  out->readMode = (native.flags & CU_TRSF_READ_AS_INTEGER) != 0 ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
  for (const auto& [field, flag] : switches) out->*field = (native.flags & flag) != 0;
  return CUDA_SUCCESS;
}

CUresult get_texture_resource(cudaResourceDesc* out, CUtexObject texture) {
  CUDA_RESOURCE_DESC native;
  RETURN_IF_FAILED(CUPOLA_TRY(cuTexObjectGetResourceDesc, &native, texture));
  *out = from_resource(native);
  return CUDA_SUCCESS;
}

CUresult create_surface(CUsurfObject* surface, const cudaResourceDesc* resource) {
  CUDA_RESOURCE_DESC native;
  RETURN_IF_FAILED(to_resource(resource, native));
  return CUPOLA_TRY(cuSurfObjectCreate, surface, &native);
}

CUresult get_surface_resource(cudaResourceDesc* out, CUsurfObject surface) {
  CUDA_RESOURCE_DESC native;
  RETURN_IF_FAILED(CUPOLA_TRY(cuSurfObjectGetResourceDesc, &native, surface));
  *out = from_resource(native);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult get_element_size(cudaArray_t array, size_t& size) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  RETURN_IF_FAILED(CUPOLA_TRY(cuArray3DGetDescriptor, &shape, reinterpret_cast<CUarray>(array)));
  size = channel_size(shape.Format) * shape.NumChannels;
  return CUDA_SUCCESS;
}

void* array_call(std::string_view name) {
  MADE_OF(MallocArray, allocate);
  MADE_OF(Malloc3DArray, allocate_3d);
  MADE_OF(MallocMipmappedArray, allocate_levels);
  MADE_OF(FreeArray, release);
  MADE_OF(FreeMipmappedArray, release_levels);
  MADE_OF(ArrayGetInfo, get_info);
  MADE_OF(GetChannelDesc, get_channels);
  MADE_OF(DeviceGetTexture1DLinearMaxWidth, get_max_texture_width);
  MADE_OF(CreateTextureObject, create_texture);
  MADE_OF(GetTextureObjectTextureDesc, get_sampling);
  MADE_OF(GetTextureObjectResourceDesc, get_texture_resource);
  MADE_OF(CreateSurfaceObject, create_surface);
  MADE_OF(GetSurfaceObjectResourceDesc, get_surface_resource);
  return nullptr;
}

}  // namespace cupola::driver::runtime
