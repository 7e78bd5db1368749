// cupola._graph: the native classes of cupola.core.graph.
#include "python/graph/binding.hpp"

NB_MODULE(_graph, m) {
  using namespace cupola::python;
  m.doc() = "The native classes of cupola.core.graph.";
  nb::module_::import_("cupola._core");
  if (!handle_api()) throw nb::python_error();
  bind_definition(m);
  bind_nodes(m);
  bind_executable(m);
  bind_builder(m);
  bind_host_calls(m);
}
