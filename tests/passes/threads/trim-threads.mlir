// RUN: cupola-opt %s --array=0:2:8 --small=1 --small=2 --apply-launch-facts --trim-threads | FileCheck %s

// Threads past the last row return. Those past the last column still store, so that test stays.
// CHECK: %[[ROWS:.*]] = arith.minsi %arg3, %arg1
// CHECK: kernel.threads below[%[[ROWS]], %arg3, %c1_i64]
// CHECK-NEXT: ^bb0(%[[X:.*]]: i64, %[[Y:.*]]: i64, %{{.*}}: i64):
// CHECK-NEXT: arith.cmpi slt, %[[Y]], %arg2
// CHECK-NEXT: scf.if
// CHECK-NOT: cf.cond_br
!array = !kernel.array<i64, 2, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %m: i64, %threads: i64) {
  %one = arith.constant 1 : i64
  %a = kernel.view %p[%n, %m] : !array
  kernel.threads below [%threads, %threads, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    %outside = arith.cmpi sge, %x, %n : i64
    cf.cond_br %outside, ^end, ^work
  ^work:
    %inside = arith.cmpi slt, %y, %m : i64
    scf.if %inside {
      kernel.store %a[%x, %y] = %n : !array, i64
    } else {
      kernel.store %a[%x, %one] = %n : !array, i64
    }
    cf.br ^end
  ^end:
    kernel.done
  }
  llvm.return
}
