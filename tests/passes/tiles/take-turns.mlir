// RUN: %S/product "$(cat %S/chain.sed)" --take-turns | FileCheck %s
// RUN: %S/product '' --take-turns | FileCheck %s --check-prefix=KEPT --implicit-check-not=tile.turn --implicit-check-not=tile.takes
// RUN: %S/product "s/kernel = {}/kernel = {warps = 4}/; $(cat %S/chain.sed)" --take-turns | FileCheck %s --check-prefix=KEPT --implicit-check-not=tile.turn

// A turn lasts from the second product to the next round's first.
// CHECK: tile.enter_role
// CHECK-NEXT: tile.turn open
// CHECK: tile.turn take
// CHECK-NEXT: cf.br
// CHECK: tile.product {{.*}} tile.passes
// CHECK: tile.product {{.*}} tile.takes
// CHECK: tile.turn pass
// CHECK: tile.turn close
// CHECK-NEXT: llvm.return
// CHECK: tile.enter_role {issues}
// CHECK-NOT: tile.turn

// Not with nothing to do between products, or with one group.
// KEPT: tile.product
