// What python/bergy/ray needs on a driver and on a worker.
#pragma once

#include <nanobind/nanobind.h>

namespace bergy {

// After the classes that it returns. It also gives procedures their way to Ray.
void bind_tasks(nanobind::module_& module);

}  // namespace bergy
