// RUN: cupola-opt %s --array=0:2:4 --form-teams | FileCheck %s --implicit-check-not=kernel.team
// RUN: sed 's/kernel.index block x/kernel.index thread x/' %s | cupola-opt --array=0:2:4 --form-teams | FileCheck %s --check-prefix=ALONE --implicit-check-not=kernel.barrier --implicit-check-not=kernel.tally --implicit-check-not=mma
// RUN: sed 's/^  .. changed://' %s | cupola-opt --array=0:2:4 --form-teams | FileCheck %s --check-prefix=CHANGED --implicit-check-not=mma

// CHECK: kernel.tally count
// CHECK: ld.shared
// CHECK: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// CHECK: st.shared
// CHECK: kernel.barrier
// CHECK: llvm.mlir.global internal @cupola_block_memory{{.*}} !llvm.array<1024 x i8>

// A condition on the thread leaves all to each.
// ALONE: kernel.allocate

// So does a result that is changed. The assignment is still shared out.
// CHANGED: kernel.allocate
// CHANGED: kernel.barrier
!factor = !kernel.array<f16, 2, C>
!sums = !kernel.array<f32, 2, C>
llvm.mlir.global internal @tile() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<512 x i8>
llvm.func @use(i32)
llvm.func @kernel(%p: !llvm.ptr, %m: i64, %n: i64, %limit: i32, %item: f32) attributes {nvvm.kernel} {
  %side = arith.constant 16 : i64
  %bytes = arith.constant 1024 : i64
  %shared = llvm.mlir.addressof @tile : !llvm.ptr<3>
  %data = llvm.addrspacecast %shared : !llvm.ptr<3> to !llvm.ptr
  %a = kernel.view %data[%side, %side] : !factor
  %c = kernel.view %p[%m, %n] : !sums
  %memory = kernel.allocate %bytes align 16
  %product = kernel.view %memory[%side, %side] : !sums
  %index = kernel.index block x
  %goes_on = arith.cmpi slt, %index, %limit : i32
  scf.if %goes_on {
    %first = kernel.team %product : !sums = %a, %a : !factor, !factor {format = "f16"}
    kernel.store %product[%m, %n] = %item : !sums, f32
    llvm.call @use(%first) : (i32) -> ()
    %second = kernel.team %c : !sums
    llvm.call @use(%second) : (i32) -> ()
  }
  // changed: kernel.store %product[%n, %m] = %item : !sums, f32
  llvm.return
}
