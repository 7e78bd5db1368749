// RUN: cupola-opt %s --small=1 --small=2 --apply-launch-facts --rebase-loops | FileCheck %s
// A length that differs among the threads, and a radius that may overflow.
// RUN: sed 's/to %end/to %n/' %s | cupola-opt --small=1 --small=2 --apply-launch-facts --rebase-loops | FileCheck %s --check-prefix=KEPT
// RUN: cupola-opt %s --rebase-loops | FileCheck %s --check-prefix=KEPT

// CHECK: %[[LENGTH:.*]] = arith.muli %arg2, %c2_i64
// CHECK: %[[START:.*]] = arith.subi
// CHECK: scf.for %[[ROUND:.*]] = %c0_i64 to %[[LENGTH]]
// CHECK: %[[K:.*]] = arith.addi %[[START]], %[[ROUND]]
// CHECK: kernel.store %{{.*}} = %[[K]]

// KEPT: %[[START:.*]] = arith.subi
// KEPT: scf.for %{{.*}} = %[[START]] to
!array = !kernel.array<i64, 1, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %radius: i64) {
  %one = arith.constant 1 : i64
  %a = kernel.view %p[%n] : !array
  kernel.threads below [%n, %one, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    %first = arith.subi %x, %radius : i64
    %end = arith.addi %x, %radius : i64
    scf.for %k = %first to %end step %one : i64 {
      kernel.store %a[%x] = %k : !array, i64
    }
    kernel.done
  }
  llvm.return
}
