// RUN: %S/product '' --copy-factors-ahead --arch=sm_80 | FileCheck %s --implicit-check-not=tile.load
// RUN: %S/product '' --copy-factors-ahead --arch=sm_80 --overlapping=7 | FileCheck %s --check-prefix=KEPT --implicit-check-not=tile.copy
// RUN: %S/product 's/%k step %depth/%k step %m/; s/%inner, %zero/%zero, %inner/' --copy-factors-ahead --arch=sm_80 | FileCheck %s --check-prefix=KEPT --implicit-check-not=tile.copy

// CHECK-COUNT-2: tile.allocate 4
// CHECK-COUNT-3: tile.commit
// CHECK: scf.for
// CHECK-NEXT: tile.await_copies 2
// CHECK: scf.if
// CHECK-COUNT-2: tile.copy
// CHECK: tile.commit
// CHECK: %[[LEFT:.*]] = tile.slot
// CHECK: %[[RIGHT:.*]] = tile.slot
// CHECK: tile.product bf16 %[[LEFT]], bf16 %[[RIGHT]]

// Not from an array that may be written, or with rows that start at odd items.
// KEPT-COUNT-2: tile.load
