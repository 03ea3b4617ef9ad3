// Between Python's plain objects and values. Dates, decimals and the like cross as numbers or text;
// python/bergy/_values.py does the rest.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "bergy/session.h"

namespace bergy {

namespace nb = nanobind;

// None, bool, int, float, str, bytes, or a list of these. A str is parsed, unless the type is a string.
Value value_in(const Type& type, nb::handle object);
// For a procedure's argument, which is converted when it is bound.
Value untyped_value_in(nb::handle object);
nb::object value_out(const Type& type, const Value& value);
// For messages and display: bytes that are not UTF-8 are replaced.
nb::str text_out(std::string_view text);

// The stream in a capsule from __arrow_c_stream__, which goes on owning it until it is taken over.
ArrowArrayStream* stream_in(nb::handle capsule);
nb::object stream_out(const std::function<void(ArrowArrayStream*)>& fill);

}  // namespace bergy
