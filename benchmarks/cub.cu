// What CUB makes of the work in algorithms.py. Each function queues it on the default stream.
#include <cub/cub.cuh>

namespace {

constexpr int threads = 256, each = 4;

struct Less {
  __device__ bool operator()(float a, float b) const { return a < b; }
};

/// Loads a tile, runs one collective on it so many times, and stores it.
template <int which>
__global__ void tiles(const float* __restrict__ in, float* __restrict__ out, int repeats) {
  using Reduce = cub::BlockReduce<float, threads>;
  using Scan = cub::BlockScan<float, threads, cub::BLOCK_SCAN_WARP_SCANS>;
  using Sort = cub::BlockMergeSort<float, threads, each>;
  const int start = blockIdx.x * threads * each;
  float items[each];
  cub::LoadDirectBlockedVectorized(threadIdx.x, const_cast<float*>(in) + start, items);
  for (int i = 0; i < repeats; ++i) {
    if constexpr (which == 0) {
      __shared__ typename Reduce::TempStorage storage;
      __shared__ float total;
      const float own = Reduce(storage).Sum(items);
      if (threadIdx.x == 0) total = own;
      __syncthreads();
      for (float& item : items) item -= total * (1.0F / (threads * each));
    } else if constexpr (which == 1) {
      __shared__ typename Scan::TempStorage storage;
      Scan(storage).InclusiveSum(items, items);
      for (float& item : items) item *= 1.0F / (threads * each);
      __syncthreads();
    } else {
      __shared__ typename Sort::TempStorage storage;
      Sort(storage).Sort(items, Less{});
      __syncthreads();
    }
  }
  cub::StoreDirectBlockedVectorized(threadIdx.x, out + start, items);
}

}  // namespace

extern "C" {

void block_reduce(const float* in, float* out, int count, int repeats) {
  tiles<0><<<count / (threads * each), threads>>>(in, out, repeats);
}

void block_scan(const float* in, float* out, int count, int repeats) {
  tiles<1><<<count / (threads * each), threads>>>(in, out, repeats);
}

void block_sort(const float* in, float* out, int count, int repeats) {
  tiles<2><<<count / (threads * each), threads>>>(in, out, repeats);
}

void device_reduce(const float* in, float* out, int count, void* scratch, std::size_t size) {
  cub::DeviceReduce::Sum(scratch, size, in, out, count);
}

void device_scan(const float* in, float* out, int count, void* scratch, std::size_t size) {
  cub::DeviceScan::InclusiveSum(scratch, size, in, out, count);
}
}
