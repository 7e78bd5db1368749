// RUN: %S/product '' --share-factors | FileCheck %s
// RUN: %S/product 's/%next = tile.product bf16 %left/%own = arith.negf %left : vector<8192xbf16>\n%next = tile.product bf16 %own/' --share-factors | FileCheck %s --check-prefix=COMPUTED

// Both keep the order of their arrays, in rows of 128 bytes.
// CHECK: %[[LEFT:.*]] = tile.share {{.*}} !tile.buffer<bf16, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], 128>
// CHECK: %[[RIGHT:.*]] = tile.share {{.*}} !tile.buffer<bf16, [0, 1, 2, 3, 4, 5, 12, 6, 7, 8, 9, 10, 11], 128>
// CHECK: tile.product bf16 %[[LEFT]], bf16 %[[RIGHT]]

// A left factor that has just been computed stays in registers.
// COMPUTED: %[[OWN:.*]] = arith.negf
// COMPUTED-NEXT: tile.product bf16 %[[OWN]]
