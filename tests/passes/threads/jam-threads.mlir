// RUN: cupola-opt %s --mapping=y=32x2x1,x=4x1x3 --jam-threads | FileCheck %s --implicit-check-not=kernel.threads --implicit-check-not=scf.if
// RUN: sed 's/{interior}/{interior, repeats}/' %s | cupola-opt --mapping=y=32x2x1,x=4x1x3 --jam-threads | FileCheck %s --check-prefix=RAGGED
// RUN: sed 's/to %m step/to %x step/' %s | cupola-opt --mapping=y=32x2x1,x=4x1x3 --jam-threads | FileCheck %s --check-prefix=APART
// RUN: sed 's/to %m step/to %three step/' %s | cupola-opt --mapping=y=32x2x1,x=4x1x3 --unroll-short-loops | FileCheck %s --check-prefix=SHORT --implicit-check-not=scf.for
// RUN: cupola-opt %s --mapping=y=32x2x1,x=4x1x3 --unroll-short-loops | FileCheck %s --check-prefix=LONG

// Six threads share one loop, in which they load five items.
// CHECK: scf.for {{.*}} -> (f32, f32, f32, f32, f32, f32)
// CHECK-COUNT-5: kernel.load
// CHECK-NOT: kernel.load
// CHECK-COUNT-6: math.fma
// CHECK-COUNT-6: kernel.store

// The later rows may not exist. They then repeat the first, and store nothing.
// RAGGED-COUNT-2: arith.select
// RAGGED: scf.for
// RAGGED-COUNT-2: kernel.store
// RAGGED-NEXT: scf.if
// RAGGED-NEXT: kernel.store
// RAGGED-NEXT: kernel.store
// RAGGED-NEXT: {{^ *}}}
// RAGGED-NEXT: scf.if

// APART-COUNT-6: scf.for {{.*}} -> (f32)

// SHORT-COUNT-3: math.fma
// LONG: scf.for
!array = !kernel.array<f32, 2, C>
llvm.func @kernel(%p: !llvm.ptr, %q: !llvm.ptr, %n: i64, %m: i64, %row: i64, %column: i64, %start: f32) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  %a = kernel.view %p[%n, %m] : !array
  %out = kernel.view %q[%n, %n] : !array
  kernel.threads from [%row, %column, %zero] below [%n, %n, %one] attributes {interior} {
  ^thread(%x: i64, %y: i64, %z: i64):
    %total = scf.for %k = %zero to %m step %one iter_args(%sum = %start) -> f32 : i64 {
      %left = kernel.load %a[%x, %k] {kernel.constant} : !array -> f32
      %right = kernel.load %a[%y, %k] {kernel.constant} : !array -> f32
      %more = math.fma %left, %right, %sum : f32
      scf.yield %more : f32
    }
    kernel.store %out[%x, %y] = %total {kernel.visible} : !array, f32
    kernel.done
  }
  llvm.return
}
