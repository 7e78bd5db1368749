// RUN: cupola-opt %s --array=0:1:4 --overlapping=0 --prove-independence --hold-items | FileCheck %s
// RUN: sed 's/%a\[%x\]/%a[%k]/' %s | cupola-opt --array=0:1:4 --overlapping=0 --prove-independence --hold-items | FileCheck %s --check-prefix=MOVING --implicit-check-not=allocate

// The loop may have no rounds. So the item is read only if it exists, and stored only if it has changed.
// CHECK: arith.cmpi slt, %{{.*}}, %arg1
// CHECK: scf.if
// CHECK-NEXT: kernel.load {{.*}}{kernel.visible}
// CHECK: scf.for
// CHECK-NOT: kernel.visible
// CHECK: scf.if
// CHECK: kernel.store {{.*}}{kernel.visible}

// MOVING: scf.for
!array = !kernel.array<f32, 1, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %rounds: i64) {
  %one = arith.constant 1 : i64
  %a = kernel.view %p[%n] : !array
  kernel.threads below [%n, %one, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    scf.for %k = %one to %rounds step %one : i64 {
      %old = kernel.load %a[%x] : !array -> f32
      %new = arith.mulf %old, %old : f32
      kernel.store %a[%x] = %new : !array, f32
    }
    kernel.done
  }
  llvm.return
}
