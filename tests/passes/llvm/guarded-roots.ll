; RUN: cupola-opt %s --keep-roots-guarded --tidy --finish --restore-roots | FileCheck %s

; The root stays in its branch. The one that nothing tests is worked out ahead.
; CHECK-LABEL: @kernel
; CHECK: br i1
; CHECK: call float @llvm.sqrt.f32(float %x)
; CHECK: phi float
; CHECK-NEXT: call float @llvm.sqrt.f32(float %y)
; CHECK-NEXT: select
; CHECK-NOT: guarded_sqrt
define ptx_kernel void @kernel(ptr %out, float %x, float %y, i1 %wanted) {
entry:
  %is_positive = fcmp ogt float %x, 0.0
  br i1 %is_positive, label %first, label %between
first:
  %root = call float @llvm.sqrt.f32(float %x)
  br label %between
between:
  %so_far = phi float [ %root, %first ], [ -1.0, %entry ]
  br i1 %wanted, label %second, label %end
second:
  %other = call float @llvm.sqrt.f32(float %y)
  br label %end
end:
  %result = phi float [ %other, %second ], [ %so_far, %between ]
  store float %result, ptr %out
  ret void
}
