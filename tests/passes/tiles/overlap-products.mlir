// RUN: %S/product '' --overlap-products | FileCheck %s
// RUN: %S/product 's/scf.yield %next/%less = arith.negf %next : vector<16384xf32>\nscf.yield %less/' --overlap-products | FileCheck %s --check-prefix=SEEN --implicit-check-not=overlapped
// RUN: %S/product "$(cat %S/chain.sed)" --overlap-products | FileCheck %s --check-prefix=CHAIN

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

// The second product is awaited with the next round's first.
// CHAIN: iter_args(%[[TOTAL:.*]] =
// CHAIN: tile.product {{.*}} {tile.layout
// CHAIN-NEXT: %[[DONE:.*]] = tile.await_products 0 (%[[TOTAL]])
// CHAIN: tile.release ring 2
// CHAIN: tile.product {{.*}} %[[DONE]] shape {{.*}} {overlapped
// CHAIN-NEXT: scf.yield
