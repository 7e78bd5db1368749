; RUN: cupola-opt %s --entry=loads_first --chain-launches | FileCheck %s
; RUN: cupola-opt %s --entry=loads_first --chain-launches --arch=sm_89 | FileCheck %s --check-prefix=LEFT
; RUN: cupola-opt %s --entry=after_a_store --chain-launches | FileCheck %s --check-prefix=LEFT
; RUN: cupola-opt %s --entry=in_a_loop --chain-launches | FileCheck %s --check-prefix=LEFT
; RUN: cupola-opt %s --entry=with_assembly --chain-launches | FileCheck %s --check-prefix=LEFT

; CHECK-LABEL: @loads_first
; CHECK-NEXT: call void asm sideeffect "griddepcontrol.wait;", "~{memory}"
; CHECK-NOT: !invariant.load
; CHECK-LABEL: @after_a_store

; LEFT-NOT: griddepcontrol
; LEFT: load i32, ptr %in, align 4, !invariant.load
; LEFT-NOT: griddepcontrol

define ptx_kernel void @loads_first(ptr %in, ptr %out, i1 %flag) {
  %a = load i32, ptr %in, !invariant.load !{}
  br i1 %flag, label %more, label %again
more:
  %b = load i32, ptr %in, !invariant.load !{}
  br label %again
again:
  store i32 %a, ptr %out
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %c = load i32, ptr %out
  br label %again
}

define ptx_kernel void @after_a_store(ptr %in, ptr %out, i1 %flag) {
  br i1 %flag, label %write, label %read
write:
  store i32 0, ptr %out
  br label %read
read:
  %a = load i32, ptr %in, !invariant.load !{}
  ret void
}

define ptx_kernel void @in_a_loop(ptr %in) {
  br label %again
again:
  %a = load i32, ptr %in, !invariant.load !{}
  br label %again
}

define ptx_kernel void @with_assembly(ptr %in) {
  %a = load i32, ptr %in, !invariant.load !{}
  %b = call i32 asm "ld.global.nc.u32 $0, [$1];", "=r,l"(ptr %in)
  ret void
}
