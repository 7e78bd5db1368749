// RUN: cupola-opt %s --small-grid --block=16:8:1 --grid=0:3:1 --apply-launch-facts --name-threads | FileCheck %s
// RUN: sed 's/\/\/ BARRIER //' %s | cupola-opt --small-grid --block=16:8:1 --name-threads | FileCheck %s --check-prefix=BOUND --implicit-check-not=kernel.threads
// RUN: cupola-opt %s --block=16:8:1 --name-threads | FileCheck %s --check-prefix=LARGE

// A grid that is not known comes as parameters.
// CHECK: @kernel(%arg0: !llvm.ptr, %arg1: i64, %arg2: i32 {llvm.range{{.*}}, %arg3: i32 {{.*}}, %arg4: i32
// CHECK: kernel.threads below[%{{[0-9]+}}, %c24_i64, %c1_i64]
// CHECK-NEXT: ^bb0(%[[X:.*]]: i64, %[[Y:.*]]: i64, %{{.*}}: i64):
// The sum is the thread's place, whatever lies between its terms.
// CHECK-NOT: kernel.index
// CHECK: %[[ROW:.*]] = kernel.floor_mod %[[Y]], %c8_i64
// CHECK: %[[PLACE:.*]] = arith.addi %arg1, %[[X]]
// CHECK: kernel.store %{{.*}}[%[[PLACE]]] = %[[ROW]]
// CHECK-NEXT: kernel.done

// BOUND: obstacle: the block waits at a barrier
// LARGE: obstacle: the grid is too large
llvm.func @kernel(%p: !llvm.ptr, %n: i64) {
  %block = kernel.index block x
  %thread = kernel.index thread x
  %row = kernel.index thread y
  %b = arith.extui %block : i32 to i64
  %t = arith.extui %thread : i32 to i64
  %r = arith.extui %row : i32 to i64
  %sixteen = arith.constant 16 : i64
  %start = arith.muli %b, %sixteen : i64
  %shifted = arith.addi %start, %n : i64
  %i = arith.addi %shifted, %t : i64
  // BARRIER kernel.barrier
  %a = kernel.view %p[%n] : !kernel.array<i64, 1, C>
  kernel.store %a[%i] = %r : !kernel.array<i64, 1, C>, i64
  llvm.return
}
