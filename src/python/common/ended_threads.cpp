// At shutdown, Python before 3.14 ends a daemon thread by unwinding its stack. That would run our destructors without
// the GIL, and abort in a catch-all. The linker routes every frame of an extension module through this function, so
// such a thread sleeps at the first one until the process ends.
#include <unistd.h>
#include <unwind.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" _Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                                           _Unwind_Exception*, _Unwind_Context*);

extern "C" _Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                           _Unwind_Exception_Class kind, _Unwind_Exception* exception,
                                                           _Unwind_Context* context) {
  if ((actions & _UA_FORCE_UNWIND) != 0) {
    for (;;) pause();
  }
  return __real___gxx_personality_v0(version, actions, kind, exception, context);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
