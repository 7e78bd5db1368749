// Arrays in the hardware's own layout, and the textures and surfaces through which kernels reach them.
#pragma once

#include <cuda.h>

#include <array>
#include <vector>

#include "cupola/buffer.hpp"

namespace cupola {

/// An element: 1, 2 or 4 channels, each an integer of up to 32 bits, a half or a float.
struct ElementFormat {
  /// In bytes. Throws `std::invalid_argument` for any other format.
  std::size_t size() const;

  CUarray_format channel = CU_AD_FORMAT_FLOAT;
  unsigned channels = 1;
};

struct ArrayOptions {
  /// The width, and then the height and the depth if there are any, in elements.
  std::vector<std::size_t> shape;
  ElementFormat format;
  /// Whether a surface may be made of it.
  bool is_surface_load_store = false;
};

namespace detail {
struct ArrayState;
struct SamplerState;
}  // namespace detail

/// It has no address: data is copied in and out.
class OpaqueArray : public detail::Handle<OpaqueArray, CUarray, detail::ArrayState> {
 public:
  static constexpr const char* kind = "OpaqueArray";

  OpaqueArray() = default;
  OpaqueArray(const Context& context, const ArrayOptions& options);
  /// Borrows an array of `context`, and keeps `owner` alive.
  static OpaqueArray from_handle(const Context& context, CUarray handle, Owner owner = {});

  const Context& context() const;
  const ArrayOptions& options() const;
  std::size_t size_bytes() const;

  /// Asynchronous copies of the whole array. The other side is contiguous, with at least `size_bytes()`.
  void copy_from(const Buffer& source, const Stream& stream) const;
  void copy_to(const Buffer& destination, const Stream& stream) const;
  /// The same for `size` bytes of host memory, which must stay valid until the stream has made the copy.
  void upload(const void* source, std::size_t size, const Stream& stream) const;
  void download(void* destination, std::size_t size, const Stream& stream) const;

 private:
  using Handle::Handle;
  void copy(CUdeviceptr linear, std::size_t size, bool inward, const Stream& stream) const;
};

/// Arrays that each have half the extents of the one before.
class MipmappedArray : public detail::Handle<MipmappedArray, CUmipmappedArray, detail::ArrayState> {
 public:
  static constexpr const char* kind = "MipmappedArray";

  MipmappedArray() = default;
  /// `options` describes level 0.
  MipmappedArray(const Context& context, const ArrayOptions& options, unsigned levels);

  const Context& context() const;
  const ArrayOptions& options() const;
  unsigned levels() const;
  /// It keeps the whole alive.
  OpaqueArray level(unsigned index) const;
};

/// The memory behind a texture or a surface, which it keeps alive.
class ResourceDescriptor {
 public:
  ResourceDescriptor(const OpaqueArray& array);
  ResourceDescriptor(const MipmappedArray& array);
  /// A row of elements that is fetched by index, without filtering.
  static ResourceDescriptor linear(const Buffer& buffer, ElementFormat format, std::size_t size_bytes);
  /// An image whose rows are `pitch_bytes` apart.
  static ResourceDescriptor pitched(const Buffer& buffer, ElementFormat format, std::size_t width, std::size_t height,
                                    std::size_t pitch_bytes);

  const CUDA_RESOURCE_DESC& native() const { return native_; }
  const Owner& owner() const { return owner_; }

 private:
  ResourceDescriptor(CUresourcetype type, Owner owner) : native_{.resType = type}, owner_(std::move(owner)) {}
  CUDA_RESOURCE_DESC native_;
  Owner owner_;
};

struct TextureOptions {
  std::array<CUaddress_mode, 3> address_mode{CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP,
                                             CU_TR_ADDRESS_MODE_CLAMP};
  CUfilter_mode filter_mode = CU_TR_FILTER_MODE_POINT;
  /// Integers are read as floats within [0, 1] or [-1, 1].
  bool normalized_values = false;
  bool normalized_coords = false;
  bool srgb = false;
  bool disable_trilinear_optimization = false;
  bool seamless_cubemap = false;
  unsigned max_anisotropy = 0;
  CUfilter_mode mipmap_filter_mode = CU_TR_FILTER_MODE_POINT;
  float mipmap_level_bias = 0, min_mipmap_level_clamp = 0, max_mipmap_level_clamp = 0;
  std::array<float, 4> border_color{};
};

/// A kernel takes its handle as a `cudaTextureObject_t`.
class TextureObject : public detail::Handle<TextureObject, CUtexObject, detail::SamplerState> {
 public:
  static constexpr const char* kind = "TextureObject";
  TextureObject() = default;
  TextureObject(const Context& context, const ResourceDescriptor& resource, const TextureOptions& options = {});
  const Context& context() const;
};

/// A kernel takes its handle as a `cudaSurfaceObject_t`.
class SurfaceObject : public detail::Handle<SurfaceObject, CUsurfObject, detail::SamplerState> {
 public:
  static constexpr const char* kind = "SurfaceObject";
  SurfaceObject() = default;
  SurfaceObject(const Context& context, const OpaqueArray& array);
  const Context& context() const;
};

/// Both pass to `launch` as they are.
CUtexObject kernel_argument(const TextureObject& texture, const Stream& stream);
CUsurfObject kernel_argument(const SurfaceObject& surface, const Stream& stream);

}  // namespace cupola
