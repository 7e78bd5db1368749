// RUN: %S/product '' --fetch-factors | FileCheck %s --implicit-check-not=tile.load --implicit-check-not=tile.share --implicit-check-not=tile.read
// RUN: %S/product 's/%next = tile.product bf16 %left/%own = arith.negf %left : vector<8192xbf16>\n%next = tile.product bf16 %own/' --fetch-factors | FileCheck %s --check-prefix=COMPUTED
// RUN: %S/product '' --fetch-factors --overlapping=7 | FileCheck %s --check-prefix=KEPT --implicit-check-not=tile.fetch
// RUN: %S/product '' --fetch-factors --arch=sm_90 | FileCheck %s --check-prefix=KEPT --implicit-check-not=tile.fetch
// RUN: %S/product '/tile.load/s/ : !matrix/ {padding = 1} : !matrix/' --fetch-factors | FileCheck %s --check-prefix=KEPT --implicit-check-not=tile.fetch

// CHECK: %[[LEFT:.*]] = tile.fetch {{.*}} ring 0 of 8 {tile.dense = 1 : i64}
// CHECK: %[[RIGHT:.*]] = tile.fetch {{.*}} ring 1 of 8 {tile.dense = 1 : i64, tile.follows}
// CHECK: tile.product bf16 %[[LEFT]], bf16 %[[RIGHT]]
// CHECK-DAG: tile.release ring 0
// CHECK-DAG: tile.release ring 1

// A buffer is free once it has been read.
// COMPUTED: tile.fetch {{.*}} {tile.dense = 1 : i64, tile.read}
// COMPUTED-NEXT: tile.read
// COMPUTED-NEXT: tile.release ring 0
// COMPUTED-NEXT: tile.fetch {{.*}} {tile.dense = 1 : i64}

// Not from an array that may be written, without `wgmma`, or with a padding other than zeros.
// KEPT-COUNT-2: tile.load
