// Shorthand for raising and annotating errors.
#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>

#include "bergy/error.h"

namespace bergy {

using enum ErrorKind;

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, fmt::format(message, std::forward<Args>(args)...));
}

// Runs a parser over the bytes of `path`. Whatever it finds wrong is reported with the file's name.
template <class Parse>
auto parsing(std::string_view what, std::string_view path, Parse&& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    if (error.kind != Corrupt && error.kind != InvalidInput && error.kind != Unsupported) throw;
    if (error.message.find(path) != std::string::npos) throw;
    if (error.kind == Unsupported) {
      throw Error(Unsupported, fmt::format("cannot read {} {}: {}", what, path, error.message), error.hint);
    }
    throw Error(Corrupt, fmt::format("{} {} is damaged: {}", what, path, error.message),
                "restore the file from a backup, or go back to a snapshot that does not need it");
  }
}

// Builds one visitor for std::visit from several lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace bergy
