; RUN: cupola-opt %s --avoid-miscompiles | FileCheck %s

; CHECK-LABEL: @kernel
; CHECK: [[SHIFTED:%.*]] = freeze i64 %shifted
; CHECK-NEXT: select i1 %is_near, i64 [[SHIFTED]], i64 0
define ptx_kernel void @kernel(ptr %out, i64 %x, i64 %count) {
  %shifted = shl i64 %x, %count
  %is_near = icmp ult i64 %count, 64
  %result = select i1 %is_near, i64 %shifted, i64 0
  store i64 %result, ptr %out
  ret void
}

; CHECK-LABEL: @minimum
; CHECK-NEXT: [[IS_LESS:%.*]] = fcmp ole float %x, 0x3FEFFFFFE0000000
; CHECK-NEXT: select i1 [[IS_LESS]], float %x, float 1.0
define float @minimum(float %x) {
  %result = call float @llvm.minnum.f32(float 1.0, float %x)
  ret float %result
}

; CHECK-LABEL: @minimum_by_choice
; CHECK: [[IS_LESS:%.*]] = fcmp ole half %x, 0xH3BFF
; CHECK-NEXT: select i1 [[IS_LESS]], half %x, half 0xH3C00
define half @minimum_by_choice(half %x) {
  %is_more = fcmp uge half %x, 1.0
  %result = select i1 %is_more, half 1.0, half %x
  ret half %result
}

; A true saturation stays, as do another limit and a choice that keeps a NaN.
; CHECK-LABEL: @other_minima
; CHECK-NOT: fcmp ole
; CHECK: ret float
define float @other_minima(float %x) {
  %positive = call float @llvm.maxnum.f32(float %x, float 0.0)
  %saturated = call float @llvm.minnum.f32(float %positive, float 1.0)
  %other = call float @llvm.minnum.f32(float %x, float 2.0)
  %is_more = fcmp ogt float %x, 1.0
  %kept = select i1 %is_more, float 1.0, float %x
  %sum = fadd float %saturated, %other
  %result = fadd float %sum, %kept
  ret float %result
}

; CHECK-LABEL: @magnitude
; CHECK-NEXT: [[NEGATED:%.*]] = sub i32 0, %x
; CHECK-NEXT: @llvm.umin.i32(i32 %x, i32 [[NEGATED]])
define i32 @magnitude(i32 %x) {
  %result = call i32 @llvm.abs.i32(i32 %x, i1 false)
  ret i32 %result
}

; The difference of two bytes is never the least integer.
; CHECK-LABEL: @distance
; CHECK: @llvm.abs.i32(i32 %difference
define i32 @distance(i8 %a, i8 %b) {
  %x = zext i8 %a to i32
  %y = zext i8 %b to i32
  %difference = sub i32 %x, %y
  %result = call i32 @llvm.abs.i32(i32 %difference, i1 false)
  ret i32 %result
}
