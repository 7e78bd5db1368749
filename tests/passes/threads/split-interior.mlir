// RUN: cupola-opt %s --mapping=x=32x4x1 --sample=1:4096 --split-interior | FileCheck %s

// The interior has no test for the first item, no clamp and no wrap. It keeps the test that goes both ways.
// CHECK: scf.if
// CHECK-NEXT: kernel.threads {{.*}}{interior}
// CHECK-NOT: {{minsi|kernel.wrap|cmpi ne}}
// CHECK: arith.cmpi slt, %{{.*}}, %c2000_i64
// CHECK-NOT: {{minsi|kernel.wrap|cmpi ne}}
// CHECK: } else {
// CHECK-NEXT: kernel.threads
// CHECK: arith.cmpi ne
// CHECK: arith.minsi
// CHECK: kernel.wrap
!array = !kernel.array<i64, 1, C>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %first: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %middle = arith.constant 2000 : i64
  %a = kernel.view %p[%n] : !array
  kernel.threads from [%first, %zero, %zero] below [%n, %one, %one] {
  ^thread(%x: i64, %y: i64, %z: i64):
    %is_later = arith.cmpi ne, %x, %zero : i64
    scf.if %is_later {
      %next = arith.addi %x, %one : i64
      %clamped = arith.minsi %next, %n : i64
      %before = arith.subi %x, %one : i64
      %item = kernel.wrap %before, %n
      %is_left = arith.cmpi slt, %x, %middle : i64
      %value = arith.select %is_left, %clamped, %n : i64
      kernel.store %a[%item] = %value : !array, i64
    }
    kernel.done
  }
  llvm.return
}
