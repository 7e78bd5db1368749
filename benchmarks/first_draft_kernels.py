"""First drafts that map their threads badly, with ragged sizes. Their twins are mapped the same way."""

import math

import numpy as np
from case import Case, cuda, f32, rand, randint, size, xp

X = "int i = blockIdx.x*blockDim.x + threadIdx.x;"
XY = X + "int j = blockIdx.y*blockDim.y + threadIdx.y;"
XYZ = XY + "int l = blockIdx.z*blockDim.z + threadIdx.z;"


def covering(sizes: tuple[int, ...], block: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return tuple(math.ceil(length / threads) for length, threads in zip(sizes, block, strict=True)), block


def transpose() -> Case:
    @cuda.jit
    def k(a, out):
        i, j = cuda.grid(2)
        if i < a.shape[0] and j < a.shape[1]:
            out[j, i] = a[i, j]

    twin = "(const float* a, float* out, int n, int m) {" + XY + "if (i < n && j < m) out[j*n+i] = a[i*m+j]; }"
    n, m = size(9000, 90), size(7004, 36)
    a = rand(n, m)
    return Case(k, twin, *covering((n, m), (16, 16)), [a, xp.zeros((m, n), f32)], [n, m], lambda: a.T)


def product_in_place() -> Case:
    @cuda.jit
    def k(a, b, c):
        i, j = cuda.grid(2)
        if i >= c.shape[0] or j >= c.shape[1]:
            return
        for p in range(a.shape[1]):
            c[i, j] += a[i, p] * b[p, j]

    twin = f"""(const double* a, const double* b, double* c, int n, int m, int d) {{ {XY}
        if (i < n && j < m) for (int p = 0; p < d; p++) c[i*m+j] += a[i*d+p] * b[p*m+j]; }}"""
    n, m, d = size(1501, 45), size(1803, 39), size(1001, 21)
    a, b = rand(n, d, dtype=np.float64), rand(d, m, dtype=np.float64)
    return Case(k, twin, *covering((n, m), (16, 16)), [a, b, xp.zeros((n, m))], [n, m, d], lambda: a @ b)


def box_blur() -> Case:
    @cuda.jit
    def k(image, radius, out):
        i, j = cuda.grid(2)
        if i < out.shape[0] and j < out.shape[1]:
            total = f32(0)
            for down in range(-radius, radius + 1):
                for across in range(-radius, radius + 1):
                    if 0 <= i + down < image.shape[0] and 0 <= j + across < image.shape[1]:
                        total += image[i + down, j + across]
            out[i, j] = total

    twin = f"""(const float* image, int r, float* out, int n, int m) {{ {XY} if (i >= n || j >= m) return; float t = 0;
        for (int y = i-r; y <= i+r; y++) for (int x = j-r; x <= j+r; x++)
          if (0 <= y && y < n && 0 <= x && x < m) t += image[y*m+x];
        out[i*m+j] = t; }}"""
    n, m = size(5001, 41), size(6003, 50)
    image = rand(n, m)

    def expected() -> np.ndarray:
        return np.lib.stride_tricks.sliding_window_view(np.pad(image, 2), (5, 5)).sum((2, 3))

    return Case(k, twin, *covering((n, m), (16, 16)), [image, 2, xp.zeros((n, m), f32)], [n, m], expected)


def periodic_3d() -> Case:
    @cuda.jit
    def k(u, out):
        i, j, p = cuda.grid(3)
        n, m, d = u.shape
        if i < n and j < m and p < d:
            out[i, j, p] = u[(i + 1) % n, j, p] + u[i, (j + 1) % m, p] + u[i, j, (p + 1) % d] - u[i - 1, j, p]

    twin = f"""(const double* u, double* out, int n, int m, int d) {{ {XYZ} if (i < n && j < m && l < d)
        out[(i*m+j)*d+l] = u[((i+1)%n*m+j)*d+l] + u[(i*m+(j+1)%m)*d+l] + u[(i*m+j)*d+(l+1)%d]
            - u[((i+n-1)%n*m+j)*d+l]; }}"""
    shape = size(301, 11), size(310, 12), size(330, 20)
    u = rand(*shape, dtype=np.float64)

    def expected() -> np.ndarray:
        return np.roll(u, -1, 0) + np.roll(u, -1, 1) + np.roll(u, -1, 2) - np.roll(u, 1, 0)

    return Case(k, twin, *covering(shape, (8, 8, 8)), [u, xp.zeros(shape)], list(shape), expected)


def atomic_row_sums() -> Case:
    @cuda.jit
    def k(a, out):
        i, j = cuda.grid(2)
        if i < a.shape[0] and j < a.shape[1]:
            cuda.atomic.add(out, i, a[i, j])

    twin = "(const float* a, float* out, int n, int m) {" + XY + "if (i < n && j < m) atomicAdd(out + i, a[i*m+j]); }"
    n, m = size(20_000, 40), size(3000, 70)
    a = rand(n, m)
    return Case(k, twin, *covering((n, m), (16, 16)), [a, xp.zeros(n, f32)], [n, m], lambda: a.sum(1))


def column_means() -> Case:
    @cuda.jit
    def k(a, out):
        j = cuda.grid(1)
        if j < a.shape[1]:
            total = 0.0
            for i in range(a.shape[0]):
                total += a[i, j]
            out[j] = total / a.shape[0]

    twin = f"""(const float* a, float* out, int n, int m) {{ {X} if (i >= m) return; double t = 0;
        for (int p = 0; p < n; p++) t += a[p*m+i];
        out[i] = t / n; }}"""
    n, m = size(2001, 33), size(50_000, 300)
    a = rand(n, m)
    return Case(k, twin, *covering((m,), (1024,)), [a, xp.zeros(m, f32)], [n, m], lambda: a.mean(0))


def matrix_times_vector() -> Case:
    @cuda.jit
    def k(a, x, out):
        i = cuda.grid(1)
        if i < a.shape[0]:
            out[i] = 0
            for j in range(a.shape[1]):
                out[i] += a[i, j] * x[j]

    twin = f"""(const double* a, const double* x, double* out, int n, int m) {{ {X} if (i >= n) return; out[i] = 0;
        for (int j = 0; j < m; j++) out[i] += a[i*m+j] * x[j]; }}"""
    n, m = size(30_000, 200), size(2001, 70)
    a, x = rand(n, m, dtype=np.float64), rand(m, dtype=np.float64)
    return Case(k, twin, *covering((n,), (256,)), [a, x, xp.zeros(n)], [n, m], lambda: a @ x)


def small_grid_stride() -> Case:
    @cuda.jit
    def k(x, y, out):
        for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            out[i] = x[i] * y[i]

    twin = f"""(const short* x, const short* y, short* out, int n) {{ {X}
        for (; i < n; i += gridDim.x*blockDim.x) out[i] = x[i] * y[i]; }}"""
    n = size(100_000_001, 5001)
    x, y = randint(99, n, dtype=np.int16), randint(50, n, dtype=np.int16)
    return Case(k, twin, (32,), (128,), [x, y, xp.zeros(n, np.int16)], [n], lambda: x * y)


def weighted_histogram() -> Case:
    @cuda.jit
    def k(x, weights, out):
        i = cuda.grid(1)
        if i < x.size:
            place = int(x[i] * f32(out.size))
            if 0 <= place < out.size:
                cuda.atomic.add(out, place, weights[i])

    twin = f"""(const float* x, const double* w, double* out, int n, int m) {{ {X} if (i >= n) return;
        long place = x[i] * m; if (0 <= place && place < m) atomicAdd(out + place, w[i]); }}"""
    n, m = size(30_000_000, 3000), 100
    x, weights = rand(n), rand(n, dtype=np.float64)

    def expected() -> np.ndarray:
        return np.bincount((x * f32(m)).astype(int), weights, m)

    return Case(k, twin, *covering((n,), (256,)), [x, weights, xp.zeros(m)], [n, m], expected)


def distances_in_space() -> Case:
    @cuda.jit
    def k(p, q, out):
        i, j = cuda.grid(2)
        if i < p.shape[0] and j < q.shape[0]:
            total = f32(0)
            for d in range(3):
                total += (p[i, d] - q[j, d]) ** 2
            out[i, j] = total

    twin = f"""(const float* p, const float* q, float* out, int n, int m) {{ {XY} if (i >= n || j >= m) return;
        float t = 0; for (int d = 0; d < 3; d++) {{ float s = p[3*i+d] - q[3*j+d]; t += s*s; }} out[i*m+j] = t; }}"""
    n, m = size(9001, 50), size(10_000, 44)
    p, q = rand(n, 3), rand(m, 3)
    args = [p, q, xp.zeros((n, m), f32)]
    return Case(k, twin, *covering((n, m), (32, 32)), args, [n, m], lambda: ((p[:, None] - q) ** 2).sum(2))


def brighten_channels() -> Case:
    @cuda.jit
    def k(image, out):
        i, j, c = cuda.grid(3)
        if i < out.shape[0] and j < out.shape[1] and c < out.shape[2]:
            out[i, j, c] = min(image[i, j, c] + 40, 255)

    twin = f"""(const unsigned char* image, unsigned char* out, int n, int m) {{ {XYZ}
        if (i < n && j < m && l < 3) out[(i*m+j)*3+l] = min(image[(i*m+j)*3+l] + 40, 255); }}"""
    n, m = size(6000, 30), size(8000, 48)
    image = randint(256, n, m, 3, dtype=np.uint8)
    args = [image, xp.zeros_like(image)]
    return Case(k, twin, *covering((n, m, 3), (16, 16, 1)), args, [n, m], lambda: np.minimum(image + np.int32(40), 255))


def batched_products() -> Case:
    @cuda.jit
    def k(a, b, c):
        batch, i, j = cuda.grid(3)
        if batch < c.shape[0] and i < c.shape[1] and j < c.shape[2]:
            total = f32(0)
            for p in range(a.shape[2]):
                total += a[batch, i, p] * b[batch, p, j]
            c[batch, i, j] = total

    twin = f"""(const float* a, const float* b, float* c, int count, int n) {{ {XYZ}
        if (i >= count || j >= n || l >= n) return; float t = 0;
        for (int p = 0; p < n; p++) t += a[(i*n+j)*n+p] * b[(i*n+p)*n+l];
        c[(i*n+j)*n+l] = t; }}"""
    count, n = size(300, 3), size(200, 20)
    a, b = rand(count, n, n), rand(count, n, n) + 1
    return Case(k, twin, *covering((count, n, n), (4, 8, 8)), [a, b, xp.zeros_like(a)], [count, n], lambda: a @ b)


def scale_each_row() -> Case:
    @cuda.jit
    def k(a, factors, out):
        i = cuda.grid(1)
        if i < a.shape[0]:
            factor = factors[i]
            for j in range(a.shape[1]):
                out[i, j] = a[i, j] * factor

    twin = f"""(const float* a, const float* factors, float* out, int n, int m) {{ {X} if (i >= n) return;
        for (int j = 0; j < m; j++) out[i*m+j] = a[i*m+j] * factors[i]; }}"""
    n, m = size(12_345, 70), size(4321, 50)
    a, factors = rand(n, m), rand(n)
    return Case(k, twin, *covering((n,), (128,)), [a, factors, xp.zeros_like(a)], [n, m], lambda: a * factors[:, None])


def flattened_product() -> Case:
    @cuda.jit
    def k(a, b, c):
        place = cuda.grid(1)
        if place < c.size:
            i, j = place // c.shape[1], place % c.shape[1]
            total = f32(0)
            for p in range(a.shape[1]):
                total += a[i, p] * b[j, p]
            c[i, j] = total

    twin = f"""(const float* a, const float* b, float* c, int n, int m, int d) {{ {X} if (i >= n*m) return; float t = 0;
        for (int p = 0; p < d; p++) t += a[i/m*d+p] * b[i%m*d+p];
        c[i] = t; }}"""
    n, m, d = size(3000, 30), size(2002, 22), size(300, 19)
    a, b = rand(n, d), rand(m, d)
    return Case(k, twin, *covering((n * m,), (256,)), [a, b, xp.zeros((n, m), f32)], [n, m, d], lambda: a @ b.T)


def moving_sum() -> Case:
    @cuda.jit
    def k(x, width, out):
        i = cuda.grid(1)
        if i < out.size:
            total = f32(0)
            for j in range(i, min(i + width, x.size)):
                total += x[j]
            out[i] = total

    twin = f"""(const float* x, int w, float* out, int n) {{ {X} if (i >= n) return; float t = 0;
        for (int j = i; j < min(i + w, n); j++) t += x[j];
        out[i] = t; }}"""
    n, width = size(20_000_003, 3003), 101
    x = rand(n)
    args = [x, width, xp.zeros(n, f32)]
    return Case(k, twin, *covering((n,), (256,)), args, [n], lambda: np.convolve(x, np.ones(width))[width - 1 :])


CASES = [
    transpose,
    product_in_place,
    box_blur,
    periodic_3d,
    atomic_row_sums,
    column_means,
    matrix_times_vector,
    small_grid_stride,
    weighted_histogram,
    distances_in_space,
    brighten_channels,
    batched_products,
    scale_each_row,
    flattened_product,
    moving_sum,
]
