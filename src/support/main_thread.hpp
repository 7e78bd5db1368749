// Telling the process's first thread, on which Python handles signals, from the others.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace cupola {

/// glibc has `gettid` only since 2.30.
inline bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }

}  // namespace cupola
