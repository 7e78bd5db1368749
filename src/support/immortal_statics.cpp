// A library linked with this file and `--wrap=__cxa_atexit` never destroys its statics, and must use `on_exit` in place
// of `atexit`. Threads may be compiling while the process exits, and LLVM makes statics at any time, so no exit handler
// could be sure to run before their destructors.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
