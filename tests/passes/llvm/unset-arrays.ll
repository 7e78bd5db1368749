; RUN: cupola-opt %s --fill-unset-arrays | FileCheck %s --check-prefix=FILL
; RUN: cupola-opt %s --fill-unset-arrays --note-unset-arrays | FileCheck %s --check-prefix=NOTE

; A record that is copied is left alone, and so is the heap.
; FILL: mov.b16 $0, cupola_unset
; FILL: call void @llvm.memset{{.*}}(ptr %own,
; FILL-NOT: call void @llvm.memset
; NOTE: add.u64 cupola_unset{{.*}}(ptr %own, i64 64)
; NOTE-NOT: call void @llvm.memset
define void @kernel(ptr %out) {
  %own = call ptr @cupola_allocate(i64 64, i64 8, i1 false)
  %record = call ptr @cupola_allocate(i64 16, i64 8, i1 false)
  %heap = call ptr @cupola_allocate(i64 4096, i64 8, i1 true)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %record, i64 16, i1 false)
  ret void
}

declare ptr @cupola_allocate(i64, i64, i1)
