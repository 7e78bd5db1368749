// The methods of an overload that cupola.cuda._findings asks.
#pragma once

#include "python/cuda/overload.hpp"

namespace cupola::python {

void bind_findings(nanobind::class_<Overload>& type);

}  // namespace cupola::python
