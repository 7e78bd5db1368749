// RUN: cupola-opt %s --array=0:2:4 --small=2 --overlapping=0 --apply-launch-facts --absorb-own-loops | FileCheck %s --implicit-check-not=scf.for
// RUN: sed 's/kernel.load %a\[%x, %j\]/kernel.load %a[%x, %zero]/' %s | cupola-opt --array=0:2:4 --small=2 --overlapping=0 --apply-launch-facts --absorb-own-loops | FileCheck %s --check-prefix=ORDERED --implicit-check-not=absorbed

// CHECK: kernel.threads below[%arg1, %arg2, %c1_i64] attributes {absorbed = 2
// CHECK-NEXT: ^bb0(%[[X:.*]]: i64, %[[Y:.*]]: i64, %{{.*}}: i64):
// CHECK: kernel.store %{{.*}}[%[[X]], %[[Y]]]

// Later rounds read what the first has written.
// ORDERED: scf.for
!array = !kernel.array<f32, 2, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %m: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %a = kernel.view %p[%n, %m] : !array
  kernel.threads below [%n, %one, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    scf.for %j = %zero to %m step %one : i64 {
      %old = kernel.load %a[%x, %j] : !array -> f32
      %new = arith.addf %old, %old : f32
      kernel.store %a[%x, %j] = %new : !array, f32
    }
    kernel.done
  }
  llvm.return
}
