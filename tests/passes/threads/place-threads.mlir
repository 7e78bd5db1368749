// RUN: cupola-opt %s --mapping=y=32x4x1,x=2x1x1 --place-threads --simplify | FileCheck %s --implicit-check-not=scf.for
// RUN: cupola-opt %s --mapping=y=32x4x1,x=2x1x1@5 --place-threads --simplify | FileCheck %s --check-prefix=TURNS
// RUN: cupola-opt %s --mapping=y=32x4x1,x=2x1x1 --place-threads --serialize-threads | FileCheck %s --check-prefix=SERIAL --implicit-check-not=kernel.threads
// RUN: not cupola-opt %s --mapping=y=32x4x1,y=2x1x1 2>&1 | FileCheck %s --check-prefix=BAD

// The launch's y runs along the hardware's x.
// CHECK: kernel.index thread y
// CHECK: %[[X:.*]] = arith.addi
// CHECK: kernel.index block x
// CHECK: arith.muli %{{.*}}, %c128_i64
// CHECK: kernel.index thread x
// CHECK: arith.muli %{{.*}}, %c4_i64
// CHECK: %[[Y:.*]] = arith.addi
// CHECK: kernel.threads from[%[[X]], %[[Y]], %{{.*}}] below
// CHECK: blocks have 32 x 2 threads, along y and then x

// TURNS: scf.for %{{.*}} to %arg1 step %c10_i64
// TURNS: kernel.threads

// A thread that raises leaves only its own region.
// SERIAL: scf.for %{{.*}} to %c4_i64
// SERIAL: arith.cmpi slt, %{{.*}}, %arg2
// SERIAL: scf.execute_region
// SERIAL: kernel.store
// SERIAL: } {kernel.thread}

// BAD: is not a mapping
!array = !kernel.array<i64, 2, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %m: i64) {
  %one = arith.constant 1 : i64
  %a = kernel.view %p[%n, %m] : !array
  kernel.threads below [%n, %m, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    kernel.store %a[%x, %y] = %x : !array, i64
    kernel.done
  }
  llvm.return
}
