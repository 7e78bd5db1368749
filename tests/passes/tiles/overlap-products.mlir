// RUN: %S/product '' --overlap-products | FileCheck %s
// RUN: %S/product 's/scf.yield %next/%less = arith.negf %next : vector<16384xf32>\nscf.yield %less/' --overlap-products | FileCheck %s --check-prefix=SEEN --implicit-check-not=overlapped

// A round frees the buffers of the one before it.
// CHECK: %[[LAST:.*]] = scf.for
// CHECK: tile.product {{.*}} {overlapped
// CHECK-NEXT: tile.await_products 1
// CHECK: scf.if
// CHECK-NEXT: tile.release ring 0
// CHECK: %[[DONE:.*]] = tile.await_products 0 (%[[LAST]])
// CHECK: scf.if
// CHECK-NEXT: tile.release ring 0
// CHECK: arith.truncf %[[DONE]]

// SEEN: tile.product
// SEEN-NEXT: tile.release
