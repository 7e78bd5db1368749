// RUN: cupola-opt %s --array=0:1:4 --simplify-tiles | FileCheck %s

// CHECK: kernel.view {{.*}} {tile.argument = array<i32: 0, 0>}
// CHECK-NEXT: kernel.view %arg0[%arg3] :
// A sum of splats is a splat of a sum.
// CHECK: %[[SUM:.*]] = arith.addf %arg2, %{{.*}} : f32
// CHECK: %[[ALL:.*]] = tile.splat %[[SUM]]
// CHECK: %[[X:.*]] = tile.load
// Two transposes are none, and one stays.
// CHECK: %[[TURNED:.*]] = tile.arrange %[[X]] [3, 4, 0, 1, 2]
// CHECK-NEXT: %[[Y:.*]] = arith.mulf %[[X]], %[[ALL]] : vector<32xf32>
// CHECK-NEXT: arith.addf %[[Y]], %[[TURNED]]
!array = !kernel.array<f32, 1, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %s: f32, %i: i64) attributes {tile.kernel = {}} {
  %a = kernel.view %p[%n] : !array
  %part = kernel.view %p[%i] : !array
  %ones = arith.constant dense<1.0> : vector<32xf32>
  %all = tile.splat %s : f32 -> vector<32xf32>
  %sum = arith.addf %all, %ones : vector<32xf32>
  %x = tile.load %a[%i] shape [32] : !array -> vector<32xf32>
  %turned = tile.arrange %x [3, 4, 0, 1, 2] : vector<32xf32> -> vector<32xf32>
  %back = tile.arrange %turned [2, 3, 4, 0, 1] : vector<32xf32> -> vector<32xf32>
  %y = arith.mulf %back, %sum : vector<32xf32>
  %z = arith.addf %y, %turned : vector<32xf32>
  tile.store %part[%i] shape [32] = %z : !array, vector<32xf32>
  llvm.return
}
