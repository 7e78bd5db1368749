// RUN: cupola-opt %s --array=0:1:4 --array=2:1:4 --overlapping=0 --describe-accesses --plan-shared-memory --place-barriers | FileCheck %s --implicit-check-not=tile.barrier

// CHECK: tile.share
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.read
// Two reads need none, nor does a store to another array than the one that was loaded.
// CHECK-NEXT: tile.read
// CHECK-NEXT: tile.load
// CHECK-NEXT: tile.store
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.load
// The barrier after the next round's `share` serves its store too.
// CHECK-NEXT: cf.cond_br
!array = !kernel.array<f32, 1, C>
!tile = tensor<128xf32, [0, 1, 2, 3, 4, 5, 6]>
!buffer = !tile.buffer<f32, [0, 1, 2, 3, 4, 5, 6], 0>
llvm.func @kernel(%p: !llvm.ptr, %n: i64, %q: !llvm.ptr, %m: i64, %s: f32, %again: i1) attributes {tile.kernel = {warps = 4}} {
  %a = kernel.view %p[%n] : !array
  %b = kernel.view %q[%m] : !array
  %x = tile.splat %s : f32 -> !tile
  cf.br ^round
^round:
  %buffer = tile.share %x : !tile -> !buffer
  %0 = tile.read %buffer : !buffer -> !tile
  %1 = tile.read %buffer : !buffer -> !tile
  %2 = tile.load %a[%m] shape [128] : !array -> !tile
  tile.store %b[%n] shape [128] = %2 : !array, !tile
  %3 = tile.load %b[%m] shape [128] : !array -> !tile
  cf.cond_br %again, ^round, ^end
^end:
  llvm.return
}
