// cupola._interop: the native classes for textures, OpenGL and checkpoints.
#include <cstring>

#include "cupola/checkpoint.hpp"
#include "python/interop/binding.hpp"

namespace cupola::python {
namespace {

CUuuid to_uuid(nb::handle given) {
  static const Lazy uuid_bytes("checkpoint", "_uuid_bytes");
  CUuuid uuid{};
  to_bytes(uuid_bytes(given), "a UUID").copy(uuid.bytes, sizeof uuid.bytes);
  return uuid;
}

void restore(const CheckpointProcess& self, nb::handle mapping) {
  std::vector<CUcheckpointGpuPair> moves;
  if (!mapping.is_none()) {
    if (!nb::hasattr(mapping, "items")) nb::raise_type_error("gpu_mapping must be a mapping from UUID to UUID");
    for (const nb::handle pair : mapping.attr("items")()) moves.push_back({to_uuid(pair[0]), to_uuid(pair[1])});
  }
  self.restore(moves);
}

int whole_number(nb::handle value, const char* what) {
  if (PyBool_Check(value.ptr())) nb::raise_type_error("%s must be an int, got bool", what);
  return static_cast<int>(to_unsigned(value, what, INT32_MAX));
}

void bind_checkpoint(nb::module_& m) {
  using Self = const CheckpointProcess&;
  nb::class_<CheckpointProcess>(m, "Process",
                                "A process that uses GPUs. It goes from running to locked to checkpointed, and back.")
      .def(
          "__init__",
          [](CheckpointProcess* self, nb::handle pid) { new (self) CheckpointProcess(whole_number(pid, "pid")); },
          "pid"_a.none())
      .def_prop_ro("pid", [](Self self) { return self.pid(); })
      .def_prop_ro(
          "state",
          [](Self self) {
            const char* const names[] = {"running", "locked", "checkpointed", "failed"};
            return names[std::min(self.state(), CU_PROCESS_STATE_FAILED)];
          },
          "'running', 'locked', 'checkpointed' or 'failed'.")
      .def_prop_ro("restore_thread_id", &CheckpointProcess::restore_thread_id)
      .def(
          "lock", [](Self self, nb::handle timeout) { self.lock(whole_number(timeout, "timeout_ms")); },
          "timeout_ms"_a = 0, "Wait for the process's work and block its calls to the driver. Zero is no timeout.")
      .def("checkpoint", &CheckpointProcess::checkpoint, "Move a locked process's device memory to the host.")
      .def("restore", restore, "gpu_mapping"_a = nb::none(),
           "Move it back, and leave the process locked. `gpu_mapping` pairs the UUID of every GPU of the machine with "
           "that of the one to take its place.")
      .def("unlock", &CheckpointProcess::unlock, "Let a locked process go on.")
      .def("__repr__", [](Self self) { return concat("<Process pid=", self.pid(), ">"); });
}

}  // namespace
}  // namespace cupola::python

NB_MODULE(_interop, m) {
  using namespace cupola::python;
  m.doc() = "The native classes for textures, OpenGL and checkpoints.";
  nb::module_::import_("cupola._core");
  if (!handle_api()) throw nb::python_error();
  bind_textures(m);
  bind_graphics(m);
  bind_checkpoint(m);
}
