// RUN: cupola-opt %s --array=0:1:4 --array=2:1:4 --overlapping=0 --prove-independence | FileCheck %s --implicit-check-not=obstacle
// RUN: cupola-opt %s --array=0:1:4 --array=2:1:4 --overlapping=3 --prove-independence | FileCheck %s --check-prefix=OVERLAP
// A neighbour's item; rows that may run into each other; and an axis that the index does not tell.
// RUN: sed 's/load %out\[%own\]/load %out[%next]/' %s | cupola-opt --array=0:1:4 --array=2:1:4 --overlapping=0 --prove-independence | FileCheck %s --check-prefix=RACE
// RUN: sed 's/below \[%width,/below [%n,/' %s | cupola-opt --array=0:1:4 --array=2:1:4 --overlapping=0 --prove-independence | FileCheck %s --check-prefix=RACE
// RUN: sed 's/%n, %one\] {/%n, %n] {/' %s | cupola-opt --array=0:1:4 --array=2:1:4 --overlapping=0 --prove-independence | FileCheck %s --check-prefix=RACE

// CHECK: kernel.load {{.*}}{kernel.constant}
// CHECK: kernel.load {{.*}}{kernel.visible}
// CHECK: kernel.store {{.*}}{kernel.visible}

// OVERLAP: obstacle: an array that is written overlaps another argument
// RACE: obstacle: a thread may read an item that another writes
!array = !kernel.array<f32, 1, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %q: !llvm.ptr, %m: i64, %width: i64) {
  %one = arith.constant 1 : i64
  %in = kernel.view %p[%n] : !array
  %out = kernel.view %q[%m] : !array
  kernel.threads below [%width, %n, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    %row = arith.muli %y, %width : i64
    %own = arith.addi %row, %x : i64
    %next = arith.addi %own, %one : i64
    %a = kernel.load %in[%next] : !array -> f32
    %b = kernel.load %out[%own] : !array -> f32
    %sum = arith.addf %a, %b : f32
    kernel.store %out[%own] = %sum : !array, f32
    kernel.done
  }
  llvm.return
}
