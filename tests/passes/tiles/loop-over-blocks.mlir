// RUN: %S/product '' --loop-over-blocks | FileCheck %s
// RUN: %S/product 's/%zero to %k/%zero to %row/' --loop-over-blocks | FileCheck %s --check-prefix=KEPT --implicit-check-not=persistent --implicit-check-not=scf.while
// RUN: %S/product 's/llvm.return/tile.admit_grid\nllvm.return/' --loop-over-blocks | FileCheck %s --check-prefix=KEPT --implicit-check-not=persistent --implicit-check-not=scf.while

// CHECK: %arg9: i32, %arg10: i32, %arg11: i32)
// CHECK: scf.while
// CHECK: %[[X:.*]] = arith.remui %{{.*}}, %arg9
// CHECK: arith.extsi %[[X]]
// CHECK: tile.store
// CHECK: tile.next_block
// CHECK-NEXT: kernel.index grid_size x
// CHECK: persistent

// Not blocks of unequal lengths, nor those that tell the next kernel how far they are.
// KEPT: tile.fetch
