// RUN: %S/product '' --specialize-warps | FileCheck %s
// RUN: %S/product '' --specialize-warps --arch=sm_80 | FileCheck %s --check-prefix=KEPT --implicit-check-not=tile.part_warps

// CHECK: tile.part_warps
// CHECK: tile.enter_role{{$}}
// CHECK-NOT: tile.issues
// CHECK: tile.product
// CHECK: tile.store
// CHECK: tile.enter_role {issues}
// CHECK-COUNT-2: tile.fetch {{.*}} tile.issues
// CHECK-NOT: tile.{{product|release|store}}

// KEPT: tile.product
