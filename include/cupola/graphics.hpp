// Sharing OpenGL's buffers and images with kernels.
#pragma once

#include "cupola/texture.hpp"

namespace cupola {

namespace detail {
struct GraphicsState;
}

/// An OpenGL object that is registered with the current context. Its OpenGL context must be current for every call.
/// While it is mapped, kernels may use it and OpenGL may not.
class GraphicsResource : public detail::Handle<GraphicsResource, CUgraphicsResource, detail::GraphicsState> {
 public:
  static constexpr const char* kind = "GraphicsResource";

  GraphicsResource() = default;
  /// `flags` combines values of CUgraphicsRegisterFlags.
  static GraphicsResource from_gl_buffer(unsigned buffer, unsigned flags = 0);
  /// A texture or a renderbuffer; `target` is GL_TEXTURE_2D, for one.
  static GraphicsResource from_gl_image(unsigned image, unsigned target, unsigned flags = 0);

  /// Each result is for later work on `stream`. The mapping ends with `unmap`, or with the last copy of the result.
  Buffer map(const Stream& stream) const;
  OpaqueArray map_array(const Stream& stream, unsigned level = 0, unsigned layer = 0) const;

  /// OpenGL goes on after the work on `stream`, which by default is the one that mapped it.
  void unmap(const Stream& stream = {}) const;
  bool is_mapped() const;

 private:
  using Handle::Handle;
};

}  // namespace cupola
