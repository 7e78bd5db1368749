; RUN: cupola-opt %s --checked --keep-indices-far | FileCheck %s

@shared = addrspace(3) global [64 x float] undef

; Any int32 is near enough for 64 bits, but not for the 32 of shared memory.
; CHECK: %near = getelementptr inbounds float, ptr %a, i64 %wide
; CHECK: %[[BELOW:.*]] = call i64 @llvm.smin.i64(i64 %wide, i64 532676608)
; CHECK: %[[HELD:.*]] = call i64 @llvm.smax.i64(i64 %[[BELOW]], i64 -532676608)
; CHECK: %short = getelementptr inbounds float, ptr addrspace(3) @shared, i64 %[[HELD]]
; CHECK: call i64 @llvm.smin.i64(i64 %any,
; CHECK: %far = getelementptr
define ptx_kernel void @kernel(ptr %a, i32 %i, i64 %any) {
  %wide = sext i32 %i to i64
  %near = getelementptr inbounds float, ptr %a, i64 %wide
  %short = getelementptr inbounds float, ptr addrspace(3) @shared, i64 %wide
  %far = getelementptr inbounds float, ptr %a, i64 %any
  ret void
}
