// RUN: %S/product '' --plan-products | FileCheck %s
// RUN: %S/product '' --plan-products --arch=sm_80 | FileCheck %s --check-prefix=PORTABLE
// RUN: %S/product 's/tile.kernel = {}/tile.kernel = {warps = 2}/' --plan-products | FileCheck %s --check-prefix=PAIR
// RUN: %S/product 's/bf16/f32/g; /truncf/d; s/%result/%last/' --plan-products | FileCheck %s --check-prefix=EXACT
// RUN: not %S/product 's/128, 128/1024, 1024/; s/128, 64]/1024, 64]/; s/64, 128]/64, 1024]/; s/16384/1048576/g; s/8192/65536/g' --plan-products 2>&1 | FileCheck %s --check-prefix=LARGE

// Each warp has 16 rows.
// CHECK: warps = 8
// CHECK: tile.layout = array<i32: 1, 2, 7, 8, 9, 11, 12, 13>, tile.unit = "wgmma"

// PORTABLE: tile.unit = "mma"

// `wgmma` takes four warps.
// PAIR: warps = 2
// PAIR: tile.unit = "mma"

// EXACT: tile.unit = "fma"

// LARGE: the tile of this product is too large
