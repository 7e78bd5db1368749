#include "compiler/backend/fatal.hpp"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/PrettyStackTrace.h>

#include <csetjmp>
#include <cstdio>
#include <mutex>

namespace cupola::compiler {
namespace {

thread_local std::jmp_buf* way_out = nullptr;
thread_local std::string fatal_message;

void leave(void* /*unused*/, const char* reason, bool /*crash_report*/) {
  if (way_out == nullptr) {
    std::fprintf(stderr, "cupola: LLVM error: %s\n", reason);
    return;
  }
  fatal_message = reason;
  std::longjmp(*way_out, 1);  // LLVM is built without exceptions, so unwinding would only half clean up.
}

}  // namespace

std::optional<std::string> contain_fatal_errors(llvm::function_ref<void()> work) {
  static std::once_flag installed;
  std::call_once(installed, [] { llvm::install_fatal_error_handler(leave); });

  const void* const stack_state = llvm::SavePrettyStackState();
  const llvm::scope_exit restore([outer = way_out] { way_out = outer; });
  std::jmp_buf here;
  if (setjmp(here) != 0) {
    llvm::RestorePrettyStackState(stack_state);
    return fatal_message;
  }
  way_out = &here;
  work();
  return std::nullopt;
}

}  // namespace cupola::compiler
