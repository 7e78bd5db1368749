; RUN: cupola-opt %s --store-variables | FileCheck %s
; RUN: sed 's/isOptimized: [f]alse/isOptimized: true/' %s | cupola-opt --llvm --store-variables | FileCheck %s --check-prefix=OPTIMIZED

; CHECK: [[PLACE:%[0-9]+]] = alloca [8 x i8]
; CHECK-NEXT: #dbg_declare(ptr [[PLACE]],
; CHECK: store i64 1, ptr
; CHECK: [[HALF:%[0-9]+]] = getelementptr inbounds i8, ptr [[PLACE]], i64 4
; CHECK: store i32 2, ptr [[HALF]]
; CHECK-NOT: #dbg_value
; OPTIMIZED-NOT: alloca
; OPTIMIZED: #dbg_value
define void @kernel() !dbg !3 {
    #dbg_value(i64 1, !4, !DIExpression(), !5)
    #dbg_value(i32 2, !4, !DIExpression(DW_OP_LLVM_fragment, 32, 32), !5)
  ret void, !dbg !5
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, isOptimized: false, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.py", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "kernel", file: !1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocalVariable(name: "x", scope: !3, type: !DIBasicType(name: "int64", size: 64, encoding: DW_ATE_signed))
!5 = !DILocation(line: 1, scope: !3)
