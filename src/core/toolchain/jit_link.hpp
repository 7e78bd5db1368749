// One handle of nvJitLink.
#pragma once

#include "cupola/object_code.hpp"
#include "driver/nvjitlink.hpp"

namespace cupola {

/// Failures are `LinkError`s that carry the log.
class JitLink {
 public:
  explicit JitLink(const std::vector<std::string>& flags);

  nvJitLinkHandle handle() const { return owner_.raw; }
  /// PTX ends with a NUL, which `image` counts. nvJitLink keeps `name` without copying it.
  void add(CodeType type, const std::string& image, const char* name) const;
  /// `target` is PTX if the flags asked for it, and else a cubin or LTO-IR.
  std::string complete(CodeType target, std::string_view what = "nvJitLinkComplete") const;

 private:
  /// A member of its own, so that a constructor that throws destroys it too.
  struct HandleOwner {
    HandleOwner() = default;
    HandleOwner(const HandleOwner&) = delete;
    ~HandleOwner();
    nvJitLinkHandle raw = nullptr;
  } owner_;
};

}  // namespace cupola
