// RUN: cupola-opt %s --array=0:1:4 --array=2:1:4 --aligned=0:16 --aligned=1:4 --overlapping=0 --simplify-tiles --describe-accesses | FileCheck %s
// RUN: cupola-opt %s --array=0:1:4 --array=2:1:4 --simplify-tiles --describe-accesses | FileCheck %s --check-prefix=BLIND --implicit-check-not=kernel.constant --implicit-check-not='= 16 :'

// CHECK: tile.load {{.*}} {kernel.constant, tile.aligned = 16 : i64, tile.arrays = 1 : i64, tile.dense = 0 : i64, tile.whole = 16 : i64}
// CHECK: tile.load {{.*}} tile.aligned = 4 : i64
// Indices that count from a multiple of 4, from anywhere, and in steps of 2.
// CHECK: tile.gather {{.*}} tile.run = 255 : i64, tile.whole = 16 : i64}
// CHECK: tile.gather {{.*}} tile.run = 255 : i64, tile.whole = 4 : i64}
// CHECK: tile.gather {{.*}} {kernel.constant, tile.arrays = 1 : i64}
// A mask that may change within a run.
// CHECK: tile.gather {{.*}} tile.run = 255 : i64, tile.whole = 4 : i64}
// CHECK: tile.store {{.*}} {tile.aligned = 4 : i64, tile.arrays = 2 : i64
// CHECK: assumes parameter 0 is a multiple of 16

// BLIND: tile.store {{.*}} tile.arrays = -1
!array = !kernel.array<f32, 1, C>
!tile = vector<256xf32>
!indices = vector<256xi32>
!mask = vector<256xi1>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %q: !llvm.ptr, %m: i64, %i: i64, %j: i32) attributes {tile.kernel = {}} {
  %a = kernel.view %p[%n] : !array
  %b = kernel.view %q[%m] : !array
  %length = arith.constant 256 : i64
  %start = arith.muli %i, %length : i64
  %even = tile.load %a[%start] shape [256] : !array -> !tile
  %odd = tile.load %a[%i] shape [256] : !array -> !tile

  %steps = tile.iota : !indices
  %eight = arith.constant dense<8> : !indices
  %any = tile.splat %j : i32 -> !indices
  %from_eight = arith.addi %steps, %eight : !indices
  %from_any = arith.addi %steps, %any : !indices
  %twice = arith.addi %steps, %steps : !indices
  %past_eight = arith.cmpi sge, %steps, %eight : !indices
  %below_any = arith.cmpi slt, %steps, %any : !indices
  %0 = tile.gather weak device %a[%from_eight] if %past_eight, %even : !array[!indices], !mask, !tile
  %1 = tile.gather weak device %a[%from_any] if %past_eight, %odd : !array[!indices], !mask, !tile
  %2 = tile.gather weak device %a[%twice] if %past_eight, %0 : !array[!indices], !mask, !tile
  %3 = tile.gather weak device %a[%steps] if %below_any, %2 : !array[!indices], !mask, !tile
  tile.store %b[%start] shape [256] = %3 : !array, !tile
  llvm.return
}
