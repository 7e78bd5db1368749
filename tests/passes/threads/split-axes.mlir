// RUN: cupola-opt %s --array=0:2:8 --overlapping=0 --split-axes | FileCheck %s --implicit-check-not=floor_
// RUN: sed 's/constant 6000/constant 6001/' %s | cupola-opt --array=0:2:8 --overlapping=0 --split-axes | FileCheck %s --check-prefix=UNEVEN

// CHECK: kernel.threads below[%c100_i64, %c60_i64, %c1_i64] attributes {absorbed = 3
// CHECK-NEXT: ^bb0(%[[X:.*]]: i64, %[[Y:.*]]: i64, %{{.*}}: i64):
// CHECK: %[[ROW:.*]] = arith.muli %[[Y]], %c100_i64
// CHECK: %[[PLACE:.*]] = arith.addi %[[ROW]], %[[X]]
// CHECK: kernel.store %{{.*}}[%[[X]], %[[Y]]] = %[[PLACE]]

// UNEVEN: kernel.floor_div
!array = !kernel.array<i64, 2, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %m: i64) {
  %one = arith.constant 1 : i64
  %length = arith.constant 100 : i64
  %threads = arith.constant 6000 : i64
  %a = kernel.view %p[%n, %m] : !array
  kernel.threads below [%threads, %one, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    %row = kernel.floor_div %x, %length
    %column = kernel.floor_mod %x, %length
    kernel.store %a[%column, %row] = %x : !array, i64
    kernel.done
  }
  llvm.return
}
