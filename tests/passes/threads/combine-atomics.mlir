// RUN: cupola-opt %s --array=0:1:4 --array=2:1:4 --array=4:1:4 --array=6:1:4 --sample=3:100 --sample=5:100000 --mapping=x=32x1x1,y=2x1x1,combine --combine-atomics | FileCheck %s
// RUN: cupola-opt %s --array=0:1:4 --array=2:1:4 --array=4:1:4 --array=6:1:4 --mapping=x=32x1x1,y=2x1x1 --combine-atomics | FileCheck %s --check-prefix=UNASKED --implicit-check-not=barrier

// The small array has a copy in shared memory, which is cleared first.
// CHECK: kernel.barrier
// CHECK: arith.cmpi ult, %{{.*}}, %c100_i64
// CHECK: kernel.atomic max
// CHECK-NEXT: } else {
// CHECK-NEXT: kernel.atomic max
// The lanes of a warp update one item of the large array.
// CHECK: llvm.nvvm.match.any.sync
// CHECK-COUNT-5: kernel.shuffle
// Two kinds of update need their order.
// CHECK: kernel.atomic min
// CHECK-NEXT: kernel.atomic bit_or
// The single item is updated once for each block.
// CHECK: kernel.barrier
// CHECK-COUNT-5: kernel.shuffle
// CHECK: kernel.barrier
// CHECK: kernel.atomic add
// CHECK-NOT: kernel.atomic

// UNASKED: kernel.atomic add
!array = !kernel.array<i32, 1, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %q: !llvm.ptr, %m: i64, %r: !llvm.ptr, %k: i64, %s: !llvm.ptr, %l: i64) {
  %zero = arith.constant 0 : i64
  %total = kernel.view %p[%n] : !array
  %small = kernel.view %q[%m] : !array
  %large = kernel.view %r[%k] : !array
  %mixed = kernel.view %s[%l] : !array
  %lane = kernel.index thread x
  %warp = kernel.index thread y
  %i = arith.extui %lane : i32 to i64
  %j = arith.extui %warp : i32 to i64
  %0 = kernel.atomic add %total[%zero], %lane : !array, i32
  %1 = kernel.atomic max %small[%i], %warp : !array, i32
  %2 = kernel.atomic add %large[%j], %lane : !array, i32
  %3 = kernel.atomic min %mixed[%zero], %lane : !array, i32
  %4 = kernel.atomic bit_or %mixed[%zero], %lane : !array, i32
  llvm.return
}
