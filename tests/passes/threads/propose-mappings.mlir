// RUN: cupola-opt %s --array=0:2:4 --block=16:16:1 --grid=256:256:1 --sample=1:4096 --sample=2:4096 --propose-mappings | FileCheck %s
// RUN: sed 's/2, C>/2, F>/' %s | cupola-opt --array=0:2:4 --block=16:16:1 --grid=256:256:1 --sample=1:4096 --sample=2:4096 --propose-mappings | FileCheck %s --check-prefix=FORTRAN
// RUN: cupola-opt %s --array=0:2:4 --block=16:16:1 --grid=256:256:1 --sample=1:4096 --sample=2:4095 --propose-mappings | FileCheck %s --check-prefix=RAGGED

// Lanes go along the rows, with as many items each as fill the widest access if the rows are aligned for it.
// CHECK: candidate: y=256x4x1,x=1x1x1
// CHECK: candidate: {{$}}
// FORTRAN: candidate: x=256x4x1,y=1x1x1
// RAGGED: candidate: y=256x1x4,x=1x1x1
!array = !kernel.array<f32, 2, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %m: i64, %value: f32) {
  %one = arith.constant 1 : i64
  %a = kernel.view %p[%n, %m] : !array
  kernel.threads below [%n, %m, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    kernel.store %a[%x, %y] = %value : !array, f32
    kernel.done
  }
  llvm.return
}
