// RUN: cupola-opt %s --array=0:1:8 --small=1 --apply-launch-facts --absorb-grid-loops | FileCheck %s --implicit-check-not=scf.for
// The rounds stay where the step leaves items out, where the thread does more, and where the end may be huge.
// RUN: sed 's/step %threads/step %n/' %s | cupola-opt --array=0:1:8 --small=1 --apply-launch-facts --absorb-grid-loops | FileCheck %s --check-prefix=KEPT
// RUN: sed 's/\/\/ MORE //' %s | cupola-opt --array=0:1:8 --small=1 --apply-launch-facts --absorb-grid-loops | FileCheck %s --check-prefix=KEPT
// RUN: cupola-opt %s --array=0:1:8 --absorb-grid-loops | FileCheck %s --check-prefix=KEPT

// CHECK: kernel.threads below[%arg1, %c1_i64, %c1_i64] attributes {absorbed = 1
// CHECK-NEXT: ^bb0(%[[X:.*]]: i64, %{{.*}}: i64, %{{.*}}: i64):
// CHECK-NEXT: kernel.store %{{.*}}[%[[X]]]

// KEPT: scf.for
!array = !kernel.array<i64, 1, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64) {
  %one = arith.constant 1 : i64
  %threads = arith.constant 4096 : i64
  %a = kernel.view %p[%n] : !array
  kernel.threads below [%threads, %one, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    scf.for %i = %x to %n step %threads : i64 {
      kernel.store %a[%i] = %n : !array, i64
    }
    // MORE kernel.store %a[%one] = %n : !array, i64
    kernel.done
  }
  llvm.return
}
