// RUN: cupola-opt %s --array=0:2:4 --aligned=0:16 --aligned=2:4 --describe-accesses --plan-products --assign-layouts | FileCheck %s
// RUN: %S/product '' --assign-layouts | FileCheck %s --check-prefix=PRODUCT

// A thread has four neighbours. What is made of scalars, or broadcast from a reduction, needs no conversion.
// CHECK: tile.load {{.*}} -> tensor<1024xf32, [[ROWS:.2, 3, 4, 5, 6, 8, 9.]]>
// CHECK-NOT: tile.convert
// CHECK: tile.reduce {{.*}} -> tensor<32xf32, [-1, -1, -1, 0, 1, 3, 4]>
// CHECK-NOT: tile.convert
// CHECK: tile.iota : tensor<1024xi32, [[ROWS]]>
// CHECK-NOT: tile.convert
// CHECK: tile.store
// A transpose needs one.
// CHECK: tile.convert
// CHECK-NEXT: tile.store

// The sums keep their layout round the loop. Once narrow, they are converted within each warp for the store.
// PRODUCT: ^{{.*}} tensor<16384xf32, [[SUMS:.1, 2, 7, 8, 9, 11, 12, 13.]]>
// PRODUCT-NOT: tile.convert
// PRODUCT: arith.truncf
// PRODUCT-NEXT: tile.convert {{.*}} [[SUMS]]> -> tensor<16384xbf16, [3, 4, 5, 7, 8, 11, 12, 13]>
!array = !kernel.array<f32, 2, C>
!tile = vector<1024xf32>
llvm.func @add(%a: f32, %b: f32) -> f32 {
  %sum = arith.addf %a, %b : f32
  llvm.return %sum : f32
}
llvm.func @kernel(%p: !llvm.ptr, %m: i64, %n: i64) attributes {tile.kernel = {}} {
  %zero = arith.constant 0 : i64
  %a = kernel.view %p[%m, %n] : !array
  %x = tile.load %a[%zero, %zero] shape [32, 32] : !array -> !tile
  %sums = tile.reduce @add(%x) bits 31 : (!tile) -> vector<32xf32>
  %spread = tile.arrange %sums [-1, -1, -1, -1, -1, 0, 1, 2, 3, 4] : vector<32xf32> -> !tile
  %y = arith.divf %x, %spread : !tile
  %steps = tile.iota : vector<1024xi32>
  %real = arith.sitofp %steps : vector<1024xi32> to !tile
  %z = arith.addf %y, %real : !tile
  tile.store %a[%zero, %zero] shape [32, 32] = %z : !array, !tile
  %turned = tile.arrange %z [5, 6, 7, 8, 9, 0, 1, 2, 3, 4] : !tile -> !tile
  tile.store %a[%zero, %zero] shape [32, 32] = %turned : !array, !tile
  llvm.return
}
