// RUN: cupola-opt %s --convert-to-llvm --translate-to-llvm | FileCheck %s

// Attached code takes the place of its calls, and its stack outlives it. A plain declaration stays.
// CHECK-LABEL: define i64 @kernel
// CHECK: alloca i64
// CHECK-NOT: lifetime
// CHECK-NOT: @boxed
// CHECK: call i64 @linked_later
// CHECK-NOT: @boxed
llvm.func @boxed(i64) -> !llvm.ptr attributes {cupola.llvm = [
  "define i64* @boxed(i64 %x) { br label %next next: %p = alloca i64 store i64 %x, i64* %p ret i64* %p }"]}
llvm.func @linked_later(!llvm.ptr) -> i64

llvm.func @kernel(%x: i64) -> i64 {
  %p = llvm.call @boxed(%x) : (i64) -> !llvm.ptr
  %y = llvm.call @linked_later(%p) : (!llvm.ptr) -> i64
  llvm.return %y : i64
}
