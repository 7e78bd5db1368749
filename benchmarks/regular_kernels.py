"""Ten regular kernels: dense data, and the access patterns of the textbooks."""

import math

import numpy as np
from case import Case, cuda, f32, rand, size, xp


def vector_add() -> Case:
    @cuda.jit
    def k(a, b, out):
        i = cuda.grid(1)
        if i < out.shape[0]:
            out[i] = a[i] + b[i]

    twin = """(const float* a, const float* b, float* out, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) out[i] = a[i] + b[i]; }"""
    n = size(1 << 27, 1024)
    a, b = rand(n), rand(n) + 1
    return Case(k, twin, (n // 256,), (256,), [a, b, xp.zeros(n, f32)], [n], lambda: a + b)


def stencil() -> Case:
    @cuda.jit
    def k(u, out):
        x, y = cuda.grid(2)
        if 0 < y < u.shape[0] - 1 and 0 < x < u.shape[1] - 1:
            out[y, x] = f32(0.25) * (u[y - 1, x] + u[y + 1, x] + u[y, x - 1] + u[y, x + 1])

    twin = """(const float* u, float* out, int n) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (0 < y && y < n - 1 && 0 < x && x < n - 1)
          out[y*n+x] = 0.25f * (u[(y-1)*n+x] + u[(y+1)*n+x] + u[y*n+x-1] + u[y*n+x+1]); }"""
    n = size(8192, 256)
    u = rand(n, n)

    def expected():
        return np.pad(0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]), 1)

    return Case(k, twin, (n // 32, n // 8), (32, 8), [u, xp.zeros((n, n), f32)], [n], expected)


def tiled_matmul() -> Case:
    @cuda.jit
    def k(a, b, c):
        sa = cuda.shared.array((32, 32), f32)
        sb = cuda.shared.array((32, 32), f32)
        x, y = cuda.grid(2)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        acc = f32(0)
        for t in range(a.shape[1] // 32):
            sa[ty, tx] = a[y, t * 32 + tx]
            sb[ty, tx] = b[t * 32 + ty, x]
            cuda.syncthreads()
            for j in range(32):
                acc += sa[ty, j] * sb[j, tx]
            cuda.syncthreads()
        c[y, x] = acc

    twin = """(const float* a, const float* b, float* c, int n) {
        __shared__ float sa[32][32], sb[32][32];
        int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x*32 + tx, y = blockIdx.y*32 + ty;
        float acc = 0;
        for (int t = 0; t < n / 32; t++) {
          sa[ty][tx] = a[y*n + t*32 + tx]; sb[ty][tx] = b[(t*32 + ty)*n + x];
          __syncthreads();
          for (int j = 0; j < 32; j++) acc += sa[ty][j] * sb[j][tx];
          __syncthreads(); }
        c[y*n+x] = acc; }"""
    n = size(2048, 64)
    args = [rand(n, n), rand(n, n) + 1, xp.zeros((n, n), f32)]
    return Case(k, twin, (n // 32, n // 32), (32, 32), args, [n], lambda: args[0] @ args[1])


def reduction() -> Case:
    @cuda.jit
    def k(a, out):
        acc = f32(0)
        for i in range(cuda.grid(1), a.size, cuda.gridsize(1)):
            acc += a[i]
        step = 16
        while step > 0:
            acc += cuda.shfl_down_sync(0xFFFFFFFF, acc, step)
            step //= 2
        if cuda.laneid == 0:
            cuda.atomic.add(out, cuda.blockIdx.x, acc)

    twin = """(const float* a, float* out, int n) {
        float acc = 0;
        for (int i = blockIdx.x*blockDim.x + threadIdx.x; i < n; i += gridDim.x*blockDim.x) acc += a[i];
        for (int s = 16; s > 0; s /= 2) acc += __shfl_down_sync(~0u, acc, s);
        if (threadIdx.x % 32 == 0) atomicAdd(out + blockIdx.x, acc); }"""
    n, blocks = size(1 << 28, 11 * 768), size(1056, 3)
    a = rand(n)

    def expected():
        return a.reshape(-1, blocks, 256).sum((0, 2))

    return Case(k, twin, (blocks,), (256,), [a, xp.zeros(blocks, f32)], [n], expected)


def black_scholes() -> Case:
    @cuda.jit(device=True)
    def cdf(d):
        return f32(0.5) * (f32(1) + math.erf(d * f32(0.70710678)))

    @cuda.jit
    def k(s, x, t, out):
        i = cuda.grid(1)
        if i < out.size:
            root = f32(0.3) * math.sqrt(t[i])
            d = (math.log(s[i] / x[i]) + f32(0.065) * t[i]) / root
            out[i] = s[i] * cdf(d) - x[i] * math.exp(f32(-0.02) * t[i]) * cdf(d - root)

    twin = """(const float* s, const float* x, const float* t, float* out, int n) {
        auto cdf = [](float d) { return 0.5f * (1.f + erff(d * 0.70710678f)); };
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) {
          float root = 0.3f * sqrtf(t[i]), d = (logf(s[i] / x[i]) + 0.065f * t[i]) / root;
          out[i] = s[i] * cdf(d) - x[i] * expf(-0.02f * t[i]) * cdf(d - root); } }"""
    n = size(1 << 26, 1024)
    args = [rand(n) + 5, rand(n) * 2 + 4, rand(n) + 1, xp.zeros(n, f32)]

    def expected():
        s, x, t = args[:3]
        normal = np.vectorize(lambda d: 0.5 * (1 + math.erf(d / math.sqrt(2))))
        root = 0.3 * np.sqrt(t)
        d = (np.log(s / x) + 0.065 * t) / root
        return s * normal(d) - x * np.exp(-0.02 * t) * normal(d - root)

    return Case(k, twin, (n // 256,), (256,), args, [n], expected)


def nbody() -> Case:
    @cuda.jit
    def k(p, out):
        i = cuda.grid(1)
        ax = ay = az = f32(0)
        for j in range(p.shape[0]):
            dx, dy, dz = p[j, 0] - p[i, 0], p[j, 1] - p[i, 1], p[j, 2] - p[i, 2]
            r2 = dx * dx + dy * dy + dz * dz + f32(0.01)
            w = p[j, 3] / (r2 * math.sqrt(r2))
            ax += w * dx
            ay += w * dy
            az += w * dz
        out[i, 0] = ax
        out[i, 1] = ay
        out[i, 2] = az

    twin = """(const float* p, float* out, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        float ax = 0, ay = 0, az = 0;
        for (int j = 0; j < n; j++) {
          float dx = p[4*j] - p[4*i], dy = p[4*j+1] - p[4*i+1], dz = p[4*j+2] - p[4*i+2];
          float r2 = dx*dx + dy*dy + dz*dz + 0.01f, w = p[4*j+3] / (r2 * sqrtf(r2));
          ax += w*dx; ay += w*dy; az += w*dz; }
        out[3*i] = ax; out[3*i+1] = ay; out[3*i+2] = az; }"""
    n = size(1 << 15, 256)
    p = rand(n, 4)

    def expected():
        d = p[None, :, :3] - p[:, None, :3]
        return (d * (p[:, 3] / ((d * d).sum(2) + 0.01) ** 1.5)[..., None]).sum(1)

    return Case(k, twin, (n // 128,), (128,), [p, xp.zeros((n, 3), f32)], [n], expected)


def histogram() -> Case:
    @cuda.jit
    def k(data, out):
        bins = cuda.shared.array(256, np.int32)
        t = cuda.threadIdx.x
        bins[t] = 0
        cuda.syncthreads()
        for i in range(cuda.grid(1), data.size, cuda.gridsize(1)):
            cuda.atomic.add(bins, data[i], 1)
        cuda.syncthreads()
        cuda.atomic.add(out, t, bins[t])

    twin = """(const unsigned char* data, int* out, int n) {
        __shared__ int bins[256];
        int t = threadIdx.x;
        bins[t] = 0;
        __syncthreads();
        for (int i = blockIdx.x*blockDim.x + t; i < n; i += gridDim.x*blockDim.x) atomicAdd(bins + data[i], 1);
        __syncthreads();
        atomicAdd(out + t, bins[t]); }"""
    n = size(1 << 28, 10007)
    args = [(rand(n) * 256).astype(np.uint8), xp.zeros(256, np.int32)]
    return Case(k, twin, (size(1056, 3),), (256,), args, [n], lambda: np.bincount(args[0], minlength=256))


def transpose() -> Case:
    @cuda.jit
    def k(a, out):
        tile = cuda.shared.array((32, 33), f32)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        x, y = cuda.blockIdx.x * 32, cuda.blockIdx.y * 32
        for j in range(0, 32, 8):
            tile[ty + j, tx] = a[y + ty + j, x + tx]
        cuda.syncthreads()
        for j in range(0, 32, 8):
            out[x + ty + j, y + tx] = tile[tx, ty + j]

    twin = """(const float* a, float* out, int n) {
        __shared__ float tile[32][33];
        int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * 32, y = blockIdx.y * 32;
        for (int j = 0; j < 32; j += 8) tile[ty+j][tx] = a[(y+ty+j)*n + x+tx];
        __syncthreads();
        for (int j = 0; j < 32; j += 8) out[(x+ty+j)*n + y+tx] = tile[tx][ty+j]; }"""
    n = size(8192, 64)
    a = rand(n, n)
    return Case(k, twin, (n // 32, n // 32), (32, 8), [a, xp.zeros((n, n), f32)], [n], lambda: a.T)


def softmax() -> Case:
    @cuda.jit
    def k(a, out):
        row, lane = cuda.blockIdx.x * 8 + cuda.threadIdx.y, cuda.threadIdx.x
        top = f32(-1e30)
        for j in range(lane, a.shape[1], 32):
            top = max(top, a[row, j])
        for s in range(5):
            top = max(top, cuda.shfl_xor_sync(0xFFFFFFFF, top, 1 << s))
        total = f32(0)
        for j in range(lane, a.shape[1], 32):
            total += math.exp(a[row, j] - top)
        for s in range(5):
            total += cuda.shfl_xor_sync(0xFFFFFFFF, total, 1 << s)
        for j in range(lane, a.shape[1], 32):
            out[row, j] = math.exp(a[row, j] - top) / total

    twin = """(const float* a, float* out, int m) {
        int row = blockIdx.x * 8 + threadIdx.y, lane = threadIdx.x;
        float top = -1e30f, total = 0;
        for (int j = lane; j < m; j += 32) top = fmaxf(top, a[row*m+j]);
        for (int s = 0; s < 5; s++) top = fmaxf(top, __shfl_xor_sync(~0u, top, 1 << s));
        for (int j = lane; j < m; j += 32) total += expf(a[row*m+j] - top);
        for (int s = 0; s < 5; s++) total += __shfl_xor_sync(~0u, total, 1 << s);
        for (int j = lane; j < m; j += 32) out[row*m+j] = expf(a[row*m+j] - top) / total; }"""
    n, m = size(1 << 16, 24), size(1024, 332)
    a = rand(n, m)

    def expected():
        return np.exp(a) / np.exp(a).sum(1, keepdims=True)

    return Case(k, twin, (n // 8,), (32, 8), [a, xp.zeros((n, m), f32)], [m], expected)


def convolution() -> Case:
    @cuda.jit
    def k(image, weights, out):
        x, y = cuda.grid(2)
        if y < out.shape[0] and x < out.shape[1]:
            out[y, x] = 0
            for i in range(weights.shape[0]):
                for j in range(weights.shape[1]):
                    out[y, x] += image[y + i, x + j] * weights[i, j]

    twin = """(const float* image, const float* weights, float* out, int n, int w) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (y < n && x < n) {
          out[y*n+x] = 0;
          for (int i = 0; i < w; i++)
            for (int j = 0; j < w; j++) out[y*n+x] += image[(y+i)*(n+w-1) + x+j] * weights[i*w+j]; } }"""
    n, w = size(4096, 256), 7
    args = [rand(n + w - 1, n + w - 1), rand(w, w), xp.zeros((n, n), f32)]

    def expected():
        return (np.lib.stride_tricks.sliding_window_view(args[0], (w, w)) * args[1]).sum((2, 3))

    return Case(k, twin, (n // 32, n // 8), (32, 8), args, [n, w], expected)


CASES = [vector_add, stencil, tiled_matmul, reduction, black_scholes, nbody, histogram, transpose, softmax, convolution]
