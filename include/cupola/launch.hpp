// Launching kernels.
#pragma once

#include <type_traits>

#include "cupola/kernel.hpp"
#include "cupola/work.hpp"

namespace cupola {

/// Launches with one pointer per parameter, and checks nothing about them. It allocates nothing on the heap and is no
/// `BlockingScope`, though the driver waits when its queue is full. A refusal is explained by the limit it broke.
void launch_unchecked(const Stream& stream, const LaunchConfig& config, const Kernel& kernel, void** parameters);

/// The same as a part of `work`, which is on `stream`, and with that stream's context current.
void launch_unchecked(Work& work, const Stream& stream, const LaunchConfig& config, const Kernel& kernel,
                      void** parameters);

/// Throws `std::invalid_argument`, naming the argument, unless these are the sizes of the kernel's parameters.
void check_arguments(const Kernel& kernel, std::span<const std::size_t> sizes);

/// Throws the error for a launch that the driver answered with `result`, explained by the limit it broke.
[[noreturn]] void throw_launch_error(CUresult result, const Stream& stream, const LaunchConfig& config,
                                     const Kernel& kernel);

/// A launch configuration as the driver takes it, with the grid counted in blocks.
class NativeLaunchConfig {
 public:
  NativeLaunchConfig(const LaunchConfig& config, CUstream stream);
  NativeLaunchConfig(const NativeLaunchConfig&) = delete;
  NativeLaunchConfig& operator=(const NativeLaunchConfig&) = delete;
  const CUlaunchConfig& get() const noexcept { return native_; }

 private:
  CUlaunchConfig native_;
  CUlaunchAttribute attributes_[5];
};

/// What a kernel gets for an argument. An overload for your own type, found by its namespace, makes it an argument.
template <class T>
const T& kernel_argument(const T& value, const Stream&) {
  static_assert(std::is_trivially_copyable_v<T>, "a kernel argument is copied byte by byte");
  return value;
}

inline CUdeviceptr kernel_argument(const Buffer& buffer, const Stream& stream) {
  buffer.record_use(stream);
  return buffer.handle();
}

/// Queues `kernel` on `stream`. A `Buffer` passes as its address, all else by value. The number and the sizes of the
/// arguments are checked against the kernel's parameters.
template <class... Args>
void launch(const Stream& stream, const LaunchConfig& config, const Kernel& kernel, const Args&... args) {
  const ContextScope scope(stream.context_to_enter());
  OpenWork work(stream);
  [&](const auto&... values) {
    const std::size_t sizes[] = {sizeof(values)..., 0};
    const void* parameters[] = {std::addressof(values)..., nullptr};
    check_arguments(kernel, {sizes, sizeof...(values)});
    launch_unchecked(work, stream, config, kernel, const_cast<void**>(parameters));
  }(kernel_argument(args, stream)...);
}

}  // namespace cupola
