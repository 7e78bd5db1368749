"""Kernels that lean on the compiler: sparse data, three axes, views, division, short loops and local arrays."""

import math

import numpy as np
from case import Case, cuda, f32, rand, randint, size, xp


def sparse_matvec() -> Case:
    @cuda.jit
    def k(starts, columns, values, x, out):
        row = cuda.grid(1)
        if row < out.size:
            total = f32(0)
            for j in range(starts[row], starts[row + 1]):
                total += values[j] * x[columns[j]]
            out[row] = total

    twin = """(const int* starts, const int* columns, const float* values, const float* x, float* out, int n) {
        int row = blockIdx.x * blockDim.x + threadIdx.x;
        if (row < n) {
          float total = 0;
          for (int j = starts[row]; j < starts[row+1]; j++) total += values[j] * x[columns[j]];
          out[row] = total; } }"""
    n = size(1 << 21, 512)
    starts = xp.concatenate([xp.zeros(1, np.int32), xp.cumsum(randint(24, n) + 1)]).astype(np.int32)
    columns, values, x = randint(n, int(starts[-1])), rand(int(starts[-1])), rand(n)
    args = [starts, columns, values, x, xp.zeros(n, f32)]
    return Case(k, twin, (n // 256,), (256,), args, [n], lambda: np.add.reduceat(values * x[columns], starts[:-1]))


def binary_search() -> Case:
    @cuda.jit
    def k(table, keys, out):
        i = cuda.grid(1)
        if i < keys.size:
            low, high = 0, table.size
            while low < high:
                middle = (low + high) // 2
                if table[middle] < keys[i]:
                    low = middle + 1
                else:
                    high = middle
            out[i] = low

    twin = """(const float* table, const float* keys, int* out, int m, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) {
          int low = 0, high = m;
          while (low < high) {
            int middle = (low + high) / 2;
            if (table[middle] < keys[i]) low = middle + 1; else high = middle; }
          out[i] = low; } }"""
    m, n = size(4096, 300), size(1 << 24, 512)
    table, keys = xp.sort(rand(m)), rand(n)
    args = [table, keys, xp.zeros(n, np.int32)]
    return Case(k, twin, (n // 256,), (256,), args, [m, n], lambda: np.searchsorted(table, keys))


def heat_3d() -> Case:
    @cuda.jit
    def k(u, out):
        x, y, z = cuda.grid(3)
        nz, ny, nx = u.shape
        if 1 <= x < nx - 1 and 1 <= y < ny - 1 and 1 <= z < nz - 1:
            around = u[z - 1, y, x] + u[z + 1, y, x] + u[z, y - 1, x] + u[z, y + 1, x] + u[z, y, x - 1] + u[z, y, x + 1]
            out[z, y, x] = 0.4 * u[z, y, x] + 0.1 * around

    twin = """(const double* u, double* out, int nz, int ny, int nx) {
        int x = blockIdx.x*blockDim.x + threadIdx.x, y = blockIdx.y*blockDim.y + threadIdx.y;
        int z = blockIdx.z*blockDim.z + threadIdx.z, i = (z*ny + y)*nx + x;
        if (1 <= x && x < nx-1 && 1 <= y && y < ny-1 && 1 <= z && z < nz-1)
          out[i] = 0.4*u[i] + 0.1*(u[i-ny*nx] + u[i+ny*nx] + u[i-nx] + u[i+nx] + u[i-1] + u[i+1]); }"""
    n = size(384, 32)
    u = rand(n, n, n, dtype=np.float64)

    def expected():
        around = sum(np.roll(u, shift, axis) for shift in (1, -1) for axis in range(3))
        return np.pad((0.4 * u + 0.1 * around)[1:-1, 1:-1, 1:-1], 1)

    return Case(k, twin, (n // 32, n // 4, n // 2), (32, 4, 2), [u, xp.zeros_like(u)], [n, n, n], expected)


def nearest_centre() -> Case:
    @cuda.jit(device=True)
    def distance(a, b):
        total = f32(0)
        for d in range(len(a)):
            total += (a[d] - b[d]) * (a[d] - b[d])
        return total

    @cuda.jit
    def k(points, centres, out):
        i = cuda.grid(1)
        if i < len(points):
            best = f32(1e30)
            for c in range(len(centres)):
                best = min(best, distance(points[i], centres[c]))
            out[i] = best

    twin = """(const float* points, const float* centres, float* out, int n, int m, int dims) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) {
          float best = 1e30f;
          for (int c = 0; c < m; c++) {
            const float *a = points + i*dims, *b = centres + c*dims;
            float total = 0;
            for (int d = 0; d < dims; d++) total += (a[d] - b[d]) * (a[d] - b[d]);
            best = fminf(best, total); }
          out[i] = best; } }"""
    n, m, dims = size(1 << 20, 256), 50, 21
    points, centres = rand(n, dims), rand(m, dims)

    def expected():
        return ((points[:, None] - centres) ** 2).sum(2).min(1)

    return Case(k, twin, (n // 256,), (256,), [points, centres, xp.zeros(n, f32)], [n, m, dims], expected)


def game_of_life() -> Case:
    @cuda.jit
    def k(board, out):
        x, y = cuda.grid(2)
        height, width = board.shape
        if x < width and y < height:
            alive = 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    alive += board[(y + dy) % height, (x + dx) % width]
            out[y, x] = alive == 3 or (alive == 4 and board[y, x] == 1)

    twin = """(const unsigned char* board, unsigned char* out, int height, int width) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (x < width && y < height) {
          int alive = 0;
          for (int dy = -1; dy < 2; dy++)
            for (int dx = -1; dx < 2; dx++) alive += board[(y+dy+height) % height * width + (x+dx+width) % width];
          out[y*width+x] = alive == 3 || (alive == 4 && board[y*width+x] == 1); } }"""
    n = size(8000, 96)
    board = randint(2, n, n, dtype=np.uint8)

    def expected():
        alive = sum(np.roll(board, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1))
        return (alive == 3) | ((alive == 4) & (board == 1))

    return Case(k, twin, (n // 32, n // 8), (32, 8), [board, xp.zeros_like(board)], [n, n], expected)


def permute_flat() -> Case:
    @cuda.jit
    def k(a, height, width, channels, out):
        for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            x = i % width
            y = i // width % height
            c = i // (width * height) % channels
            image = i // (width * height * channels)
            out[i] = a[((image * height + y) * width + x) * channels + c]

    twin = """(const float* a, int height, int width, int channels, float* out, int n) {
        for (int i = blockIdx.x*blockDim.x + threadIdx.x; i < n; i += gridDim.x*blockDim.x) {
          int x = i % width, y = i / width % height, c = i / (width*height) % channels;
          int image = i / (width*height*channels);
          out[i] = a[((image*height + y)*width + x)*channels + c]; } }"""
    shape = size(256, 2), size(225, 17), size(301, 19), 3
    a = rand(math.prod(shape))

    def expected():
        return a.reshape(shape).transpose(0, 3, 1, 2).ravel()

    return Case(k, twin, (size(2112, 2),), (256,), [a, *shape[1:], xp.zeros_like(a)], [a.size], expected)


def flat_matmul() -> Case:
    @cuda.jit
    def k(a, b, n, c):
        x, y = cuda.grid(2)
        if x < n and y < n:
            total = f32(0)
            for j in range(n):
                total += a[y * n + j] * b[j * n + x]
            c[y * n + x] = total

    twin = """(const float* a, const float* b, int n, float* c) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (x < n && y < n) {
          float total = 0;
          for (int j = 0; j < n; j++) total += a[y*n+j] * b[j*n+x];
          c[y*n+x] = total; } }"""
    n = size(1536, 48)
    a, b = rand(n * n), rand(n * n) + 1

    def expected():
        return (a.reshape(n, n) @ b.reshape(n, n)).ravel()

    return Case(k, twin, (n // 16, n // 16), (16, 16), [a, b, n, xp.zeros_like(a)], [], expected)


def median_filter() -> Case:
    @cuda.jit
    def k(image, out):
        x, y = cuda.grid(2)
        height, width = image.shape
        if x < width and y < height:
            window = cuda.local.array(9, f32)
            count = 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    window[count] = image[min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)]
                    count += 1
            for i in range(5):
                for j in range(i + 1, 9):
                    if window[j] < window[i]:
                        window[i], window[j] = window[j], window[i]
            out[y, x] = window[4]

    twin = """(const float* image, float* out, int height, int width) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (x < width && y < height) {
          float window[9];
          int count = 0;
          for (int dy = -1; dy < 2; dy++)
            for (int dx = -1; dx < 2; dx++)
              window[count++] = image[min(max(y+dy, 0), height-1) * width + min(max(x+dx, 0), width-1)];
          for (int i = 0; i < 5; i++)
            for (int j = i + 1; j < 9; j++)
              if (window[j] < window[i]) { float t = window[i]; window[i] = window[j]; window[j] = t; }
          out[y*width+x] = window[4]; } }"""
    n = size(8192, 64)
    image = rand(n, n)

    def expected():
        return np.median(np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3)), (2, 3))

    return Case(k, twin, (n // 32, n // 8), (32, 8), [image, xp.zeros_like(image)], [n, n], expected)


def mandelbrot() -> Case:
    @cuda.jit
    def k(limit, out):
        x, y = cuda.grid(2)
        height, width = out.shape
        if x < width and y < height:
            c = complex(-2 + x * (3 / width), -1 + y * (2 / height))
            z = 0j
            count = 0
            while count < limit and z.real * z.real + z.imag * z.imag < 4:
                z = z * z + c
                count += 1
            out[y, x] = count

    twin = """(int limit, int* out, int height, int width) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (x < width && y < height) {
          double cr = -2 + x * (3.0 / width), ci = -1 + y * (2.0 / height), r = 0, i = 0;
          int count = 0;
          while (count < limit && r*r + i*i < 4) { double t = r*r - i*i + cr; i = r*i + i*r + ci; r = t; count++; }
          out[y*width+x] = count; } }"""
    n, limit = size(4096, 64), size(64, 12)

    def expected():
        c = (-2 + np.arange(n) * (3 / n)) + 1j * (-1 + np.arange(n) * (2 / n))[:, None]
        z, count = np.zeros_like(c), np.zeros((n, n))
        for _ in range(limit):
            inside = z.real**2 + z.imag**2 < 4
            z, count = np.where(inside, z * z + c, z), count + inside
        return count

    return Case(k, twin, (n // 32, n // 8), (32, 8), [limit, xp.zeros((n, n), np.int32)], [n, n], expected)


def block_sum() -> Case:
    @cuda.jit
    def k(a, out):
        partial = cuda.shared.array(256, f32)
        t = cuda.threadIdx.x
        partial[t] = a[cuda.grid(1)]
        cuda.syncthreads()
        step = cuda.blockDim.x // 2
        while step > 0:
            if t < step:
                partial[t] += partial[t + step]
            cuda.syncthreads()
            step //= 2
        if t == 0:
            out[cuda.blockIdx.x] = partial[0]

    twin = """(const float* a, float* out) {
        __shared__ float partial[256];
        int t = threadIdx.x;
        partial[t] = a[blockIdx.x * blockDim.x + t];
        __syncthreads();
        for (int step = blockDim.x / 2; step > 0; step /= 2) {
          if (t < step) partial[t] += partial[t + step];
          __syncthreads(); }
        if (t == 0) out[blockIdx.x] = partial[0]; }"""
    n = size(1 << 26, 1024)
    a = rand(n)
    return Case(k, twin, (n // 256,), (256,), [a, xp.zeros(n // 256, f32)], [], lambda: a.reshape(-1, 256).sum(1))


def hash_mix() -> Case:
    @cuda.jit
    def k(keys, buckets, out):
        i = cuda.grid(1)
        if i < keys.size:
            h = np.int64(keys[i])
            for _ in range(16):
                h = ((h ^ (h >> 15)) * 0x2C1B3C6D) & 0xFFFFFFFF
                h = (h + h % buckets) & 0xFFFFFFFF
            out[i] = h

    twin = """(const unsigned* keys, int buckets, unsigned* out, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) {
          unsigned h = keys[i];
          for (int r = 0; r < 16; r++) { h = (h ^ (h >> 15)) * 0x2C1B3C6Du; h += h % buckets; }
          out[i] = h; } }"""
    n, buckets = size(1 << 25, 512), 1009
    keys = randint(1 << 32, n, dtype=np.uint32)

    def expected():
        h = keys
        for _ in range(16):
            h = (h ^ (h >> 15)) * np.uint32(0x2C1B3C6D)
            h = h + h % np.uint32(buckets)
        return h

    return Case(k, twin, (n // 256,), (256,), [keys, buckets, xp.zeros_like(keys)], [n], expected)


def scatter_rows() -> Case:
    @cuda.jit
    def k(targets, rows, out):
        i = cuda.grid(1)
        row, column = i // rows.shape[1], i % rows.shape[1]
        if row < rows.shape[0]:
            cuda.atomic.add(out, (targets[row], column), rows[row, column])

    twin = """(const long long* targets, const float* rows, float* out, int n, int m) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, row = i / m, column = i % m;
        if (row < n) atomicAdd(out + targets[row] * m + column, rows[i]); }"""
    n, m, groups = size(1 << 20, 256), 50, size(4096, 20)
    targets, rows = randint(groups, n, dtype=np.int64), rand(n, m)

    def expected():
        return (targets == np.arange(groups)[:, None]) @ rows

    return Case(k, twin, (n * m // 256,), (256,), [targets, rows, xp.zeros((groups, m), f32)], [n, m], expected)


def push_particles() -> Case:
    @cuda.jit
    def k(field, places, speeds, out):
        i = cuda.grid(1)
        if i < out.shape[0]:
            cell = int(places[i])
            part = places[i] - cell
            bx = (1 - part) * field[cell, 0] + part * field[cell + 1, 0]
            by = (1 - part) * field[cell, 1] + part * field[cell + 1, 1]
            bz = (1 - part) * field[cell, 2] + part * field[cell + 1, 2]
            ux, uy, uz = speeds[i, 0], speeds[i, 1], speeds[i, 2]
            scale = 0.5 / math.sqrt(1 + ux * ux + uy * uy + uz * uz)
            tx, ty, tz = bx * scale, by * scale, bz * scale
            turn = 2 / (1 + tx * tx + ty * ty + tz * tz)
            px, py, pz = ux + uy * tz - uz * ty, uy + uz * tx - ux * tz, uz + ux * ty - uy * tx
            out[i, 0] = ux + turn * (py * tz - pz * ty)
            out[i, 1] = uy + turn * (pz * tx - px * tz)
            out[i, 2] = uz + turn * (px * ty - py * tx)

    twin = """(const double* f, const double* places, const double* u, double* out, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= n) return;
        int c = places[i]; double p = places[i] - c, ux = u[3*i], uy = u[3*i+1], uz = u[3*i+2];
        double s = 0.5 / sqrt(1 + ux*ux + uy*uy + uz*uz), tx = ((1-p)*f[3*c] + p*f[3*c+3]) * s,
          ty = ((1-p)*f[3*c+1] + p*f[3*c+4]) * s, tz = ((1-p)*f[3*c+2] + p*f[3*c+5]) * s;
        double w = 2 / (1 + tx*tx + ty*ty + tz*tz),
          px = ux + uy*tz - uz*ty, py = uy + uz*tx - ux*tz, pz = uz + ux*ty - uy*tx;
        out[3*i] = ux + w*(py*tz - pz*ty); out[3*i+1] = uy + w*(pz*tx - px*tz);
        out[3*i+2] = uz + w*(px*ty - py*tx); }"""
    n, cells = size(1 << 24, 512), 1000
    field, speeds = rand(cells + 1, 3, dtype=np.float64), rand(n, 3, dtype=np.float64)
    places = rand(n, dtype=np.float64) * cells

    def expected() -> np.ndarray:
        local = np.stack([np.interp(places, np.arange(cells + 1), part) for part in field.T], 1)
        half = local * 0.5 / np.sqrt(1 + (speeds**2).sum(1, keepdims=True))
        return speeds + 2 / (1 + (half**2).sum(1, keepdims=True)) * np.cross(speeds + np.cross(speeds, half), half)

    return Case(k, twin, (n // 256,), (256,), [field, places, speeds, xp.zeros((n, 3))], [n], expected)


def cast_rays() -> Case:
    @cuda.jit(device=True)
    def distance_to(sphere, dx, dy, dz):
        along = sphere[0] * dx + sphere[1] * dy + sphere[2] * dz
        inside = along * along - (sphere[0] ** 2 + sphere[1] ** 2 + sphere[2] ** 2) + sphere[3] ** 2
        return along - math.sqrt(inside) if inside > 0 else f32(9)

    @cuda.jit
    def k(spheres, out):
        x, y = cuda.grid(2)
        if y < out.shape[0] and x < out.shape[1]:
            dx, dy = f32(x) / f32(out.shape[1]), f32(y) / f32(out.shape[0])
            dz = f32(1) / math.sqrt(dx * dx + dy * dy + f32(1))
            nearest = f32(9)
            for sphere in spheres:
                nearest = min(nearest, distance_to(sphere, dx * dz, dy * dz, dz))
            out[y, x] = nearest

    twin = """(const float* s, float* out, int count, int n) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (y >= n || x >= n) return;
        float dx = float(x) / n, dy = float(y) / n, dz = 1 / sqrtf(dx*dx + dy*dy + 1), nearest = 9;
        for (int i = 0; i < count; i++, s += 4) {
          float along = s[0]*(dx*dz) + s[1]*(dy*dz) + s[2]*dz;
          float inside = along*along - (s[0]*s[0] + s[1]*s[1] + s[2]*s[2]) + s[3]*s[3];
          nearest = fminf(nearest, inside > 0 ? along - sqrtf(inside) : 9); }
        out[y*n+x] = nearest; }"""
    n, count = size(2048, 16), 100
    # The first sphere lies behind the others and fills the view.
    spheres = rand(count, 4) * xp.asarray([1, 1, 0.01, 0.1], f32) + xp.asarray([0, 0, 1, 0], f32)
    spheres[0] = xp.asarray([0, 0, 6, 4.95], f32)

    def expected() -> np.ndarray:
        rays = np.stack([*np.meshgrid(np.arange(n) / n, np.arange(n) / n), np.ones((n, n))], 2)
        along = rays / np.linalg.norm(rays, axis=2, keepdims=True) @ spheres[:, :3].T
        inside = along**2 - (spheres[:, :3].astype(float) ** 2).sum(1) + spheres[:, 3].astype(float) ** 2
        return np.where(inside > 0, along - np.sqrt(abs(inside)), 9).min(2)

    return Case(k, twin, (n // 16, n // 16), (16, 16), [spheres, xp.zeros((n, n), f32)], [count, n], expected)


CASES = [
    sparse_matvec,
    binary_search,
    heat_3d,
    nearest_centre,
    game_of_life,
    permute_flat,
    flat_matmul,
    median_filter,
    mandelbrot,
    block_sum,
    hash_mix,
    scatter_rows,
    push_particles,
    cast_rays,
]
