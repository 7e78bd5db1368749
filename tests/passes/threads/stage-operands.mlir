// RUN: cupola-opt %s --mapping=x=32x1x1,stage=8 --sample=3:1000 --stage-operands | FileCheck %s
// What the launch changes stays where it is, as does a loop whose length differs among threads.
// RUN: sed 's/{kernel.constant}/{kernel.visible}/' %s | cupola-opt --mapping=x=32x1x1,stage=8 --stage-operands | FileCheck %s --check-prefix=KEPT --implicit-check-not=barrier
// RUN: sed 's/to %m step/to %x step/' %s | cupola-opt --mapping=x=32x1x1,stage=8 --stage-operands | FileCheck %s --check-prefix=KEPT --implicit-check-not=barrier

// Each thread fetches two runs of four items for the next stage, and delivers them when this one is used up.
// CHECK: %[[STAGED:.*]] = scf.for {{.*}} step %c8_i64
// CHECK-COUNT-8: kernel.load {{.*}}{kernel.constant}
// CHECK: scf.for {{.*}} to %c8_i64
// CHECK: kernel.load {{.*}}!kernel.array<f32, 1, C>
// CHECK: kernel.barrier
// CHECK-COUNT-8: kernel.store {{.*}}!kernel.array<f32, 1, C>
// CHECK-NEXT: kernel.barrier
// The loop as it was written does the rest of the rounds.
// CHECK: scf.for {{.*}} to %arg3 step %c1_i64 iter_args(%{{.*}} = %[[STAGED]])
// CHECK: llvm.mlir.global {{.*}}addr_space = 3 {{.*}}!llvm.array<264 x f32>

// KEPT: scf.for
!array = !kernel.array<f32, 2, C>
llvm.func @kernel(%p: !llvm.ptr, %q: !llvm.ptr, %n: i64, %m: i64, %row: i64, %start: f32) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %a = kernel.view %p[%n, %m] : !array
  %out = kernel.view %q[%n, %one] : !array
  kernel.threads from [%row, %zero, %zero] below [%n, %one, %one] attributes {interior} {
  ^thread(%x: i64, %y: i64, %z: i64):
    %total = scf.for %k = %zero to %m step %one iter_args(%sum = %start) -> f32 : i64 {
      %item = kernel.load %a[%x, %k] {kernel.constant} : !array -> f32
      %more = arith.addf %sum, %item : f32
      scf.yield %more : f32
    }
    kernel.store %out[%x, %zero] = %total {kernel.visible} : !array, f32
    kernel.done
  }
  llvm.return
}
