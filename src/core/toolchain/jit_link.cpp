#include "core/toolchain/jit_link.hpp"

#include "core/release.hpp"
#include "core/toolchain/options.hpp"
#include "support/text.hpp"

namespace cupola {

JitLink::JitLink(const std::vector<std::string>& flags) {
  std::vector<const char*> words = c_strings(flags);
  const nvJitLinkResult status = CUPOLA_NVJITLINK_TRY(nvJitLinkCreate, &owner_.raw, words.size(), words.data());
  if (status != NVJITLINK_SUCCESS) check(status, concat("nvJitLinkCreate(", join(flags, " "), ")"), handle());
}

JitLink::HandleOwner::~HandleOwner() {
  if (raw) release("a linker", [&] { CUPOLA_NVJITLINK_CALL(nvJitLinkDestroy, &raw); });
}

void JitLink::add(CodeType type, const std::string& image, const char* name) const {
  constexpr nvJitLinkInputType types[] = {NVJITLINK_INPUT_CUBIN,  NVJITLINK_INPUT_PTX,    NVJITLINK_INPUT_LTOIR,
                                          NVJITLINK_INPUT_FATBIN, NVJITLINK_INPUT_OBJECT, NVJITLINK_INPUT_LIBRARY};
  const nvJitLinkResult status =
      CUPOLA_NVJITLINK_TRY(nvJitLinkAddData, handle(), types[static_cast<int>(type)], image.data(), image.size(), name);
  check(status, concat("nvJitLinkAddData('", name, "')"), handle());
}

std::string JitLink::complete(CodeType target, std::string_view what) const {
  check(CUPOLA_NVJITLINK_TRY(nvJitLinkComplete, handle()), what, handle());
  std::size_t size = 0;
  std::string code;
  if (target == CodeType::ptx) {
    check(CUPOLA_NVJITLINK_TRY(nvJitLinkGetLinkedPtxSize, handle(), &size), "nvJitLinkGetLinkedPtx", handle());
    code.resize(size);
    CUPOLA_NVJITLINK_CALL(nvJitLinkGetLinkedPtx, handle(), code.data());
    code.resize(code.find_last_not_of('\0') + 1);
  } else if (target == CodeType::ltoir) {
    // The headers of CUDA 13.0 lack these two, which have the signatures of those for cubins.
    check(
        CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetLinkedCubinSize, "nvJitLinkGetLinkedLTOIRSize")(handle(), &size),
        "nvJitLinkGetLinkedLTOIRSize", handle());
    code.resize(size);
    check(CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetLinkedCubin, "nvJitLinkGetLinkedLTOIR")(handle(), code.data()),
          "nvJitLinkGetLinkedLTOIR", handle());
  } else {
    check(CUPOLA_NVJITLINK_TRY(nvJitLinkGetLinkedCubinSize, handle(), &size), "nvJitLinkGetLinkedCubin", handle());
    code.resize(size);
    CUPOLA_NVJITLINK_CALL(nvJitLinkGetLinkedCubin, handle(), code.data());
  }
  return code;
}

}  // namespace cupola
