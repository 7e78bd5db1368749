// Compiles a CUDA C++ template at run time, launches it and times it. It needs neither nvcc nor Python.
#include <cstdio>
#include <cupola/cupola.hpp>
#include <numeric>
#include <vector>

constexpr const char* source = R"(
template <class T>
__global__ void axpy(T a, const T* x, T* y, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
})";

int main() try {
  const cupola::Device device;
  const cupola::Stream stream = device.create_stream();
  const cupola::Kernel axpy =
      cupola::Program(source).compile(cupola::CodeType::cubin, {"axpy<float>"}).get_kernel("axpy<float>");

  constexpr unsigned count = 1 << 16;
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  const cupola::Buffer x = device.allocate(count * sizeof(float), stream);
  const cupola::Buffer y = device.allocate(x.size(), stream);
  x.upload(values.data(), stream);
  y.fill(1.0F, stream);

  const cupola::Event start = stream.record({.timing_enabled = true});
  cupola::launch(stream, {.grid = count / 256, .block = 256}, axpy, 2.0F, x, y, count);
  const cupola::Event end = stream.record({.timing_enabled = true});
  y.download(values.data(), stream);
  stream.sync();

  std::printf("%s: y[100] = %g after %.3f ms\n", device.name().c_str(), values[100], end - start);
  return values[100] == 201 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
