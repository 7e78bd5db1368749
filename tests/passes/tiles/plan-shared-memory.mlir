// RUN: cupola-opt %s --plan-shared-memory | FileCheck %s
// RUN: sed 's/f32/f64/g' %s | not cupola-opt --arch=sm_86 --plan-shared-memory 2>&1 | FileCheck %s --check-prefix=LARGE
// RUN: %S/product '' --plan-shared-memory | FileCheck %s --check-prefix=RINGS

// The second is made while the first is needed. The third takes the first one's place.
// CHECK: tile.share {{.*}} {tile.offset = 0 : i64}
// CHECK: tile.share {{.*}} {tile.offset = 32768 : i64}
// CHECK: tile.share {{.*}} {tile.offset = 0 : i64}

// LARGE: they need 128 KiB of shared memory, and a block on sm_86 has 99 KiB

// The rings get what the store's conversion leaves.
// RINGS: ring 0 of 6 {{.*}} tile.offset = 33792
// RINGS: ring 1 of 6 {{.*}} tile.offset = 132096
// RINGS: tile.convert {{.*}} {tile.offset = 0 : i64}
!tile = tensor<8192xf32, [0, 1, 2, 3, 4, 5, 6]>
!buffer = !tile.buffer<f32, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], 0>
llvm.func @kernel(%s: f32) attributes {tile.kernel = {warps = 4}} {
  %x = tile.splat %s : f32 -> !tile
  %first = tile.share %x : !tile -> !buffer
  %second = tile.share %x : !tile -> !buffer
  %y = tile.read %first : !buffer -> !tile
  %third = tile.share %y : !tile -> !buffer
  %z = tile.read %second : !buffer -> !tile
  llvm.return
}
