// Calls on the host in a stream's order, and the one that copies memory.
#include <cstring>

#include "python/graph/binding.hpp"

namespace cupola::python {
namespace {

/// The record may come from anywhere, and so need not be aligned.
void copy_on_host(void* record) {
  struct {
    void* destination;
    const void* source;
    std::size_t size;
  } copy;
  std::memcpy(&copy, record, sizeof copy);
  if (copy.size != 0) std::memmove(copy.destination, copy.source, copy.size);
}

void queue_call(nb::handle where, nb::handle function, nb::handle user_data) {
  if (nb::isinstance<GraphBuilder>(where)) {
    return nb::cast<const GraphBuilder&>(where).callback(to_host_function(function, user_data));
  }
  const Stream stream = to_stream(where);
  const HostFunction call = to_host_function(function, user_data);
  if (stream.is_capturing()) nb::raise("the stream is capturing a graph: give host_launch its GraphBuilder instead");
  host_launch(stream, call);
}

}  // namespace

void bind_host_calls(nb::module_& m) {
  m.attr("_host_copy_address") = reinterpret_cast<std::uintptr_t>(copy_on_host);
  m.def("host_launch", queue_call, "stream"_a.none(), "fn"_a.none(), nb::kw_only(), "user_data"_a = nb::none(),
        "Queue a call of `fn()` on a thread of the driver's, which later work on `stream` waits for. It must not use "
        "the device, and what it raises goes to `sys.unraisablehook`.\n\n"
        "A ctypes function of type `void (*)(void*)` gets `user_data`: an address, or bytes that are copied.");
}

}  // namespace cupola::python
