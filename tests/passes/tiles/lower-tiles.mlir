// RUN: %S/product '' --lower-tiles | FileCheck %s --implicit-check-not='= tile.' --implicit-check-not='tensor<' --implicit-check-not=setmaxnreg
// RUN: %S/product 's/scf.yield %next/%less = arith.negf %next : vector<16384xf32>\nscf.yield %less/' --lower-tiles | FileCheck %s --check-prefix=HEAVY
// RUN: %S/product 's/%next = tile.product bf16 %left/%own = arith.negf %left : vector<8192xbf16>\n%next = tile.product bf16 %own/' --lower-tiles | FileCheck %s --check-prefix=READ
// RUN: %S/product '' --lower-tiles --arch=sm_80 | FileCheck %s --check-prefix=PORTABLE --implicit-check-not=wgmma --implicit-check-not=stmatrix

// CHECK: nvvm.grid_constant{{.*}}nvvm.grid_constant{{.*}}"288,1,1"
// CHECK: mbarrier.init
// CHECK: mbarrier.try_wait
// CHECK-NOT: mbarrier.try_wait
// CHECK: wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16
// CHECK: wgmma.wait_group.sync.aligned 1
// CHECK: stmatrix.sync.aligned.m8n8.x4
// CHECK: st.global.v4.b32
// One barrier counts the bytes of both factors.
// CHECK: mbarrier.arrive.expect_tx{{.*}}32768
// CHECK-COUNT-2: cp.async.bulk.tensor.2d

// HEAVY: "384,1,1"
// HEAVY: setmaxnreg.inc
// HEAVY: setmaxnreg.dec

// READ: ldmatrix
// READ: fence.proxy.async
// READ: mbarrier.arrive.shared

// PORTABLE: cp.async.cg.shared.global
// PORTABLE: ldmatrix.sync.aligned.m8n8.x4.shared
// PORTABLE: ldmatrix.sync.aligned.m8n8.x4.trans
// PORTABLE: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
