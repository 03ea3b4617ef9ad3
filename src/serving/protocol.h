// What the operations of Iceberg's REST protocol share.
//
// Errors that the protocol names begin in the words of its reference server, because clients and their tests match
// them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "bergy/frontend/serving.h"

namespace bergy::server {

using enum RestOperation::Use;

// The parts of rest_operations().
RestOperations namespace_operations(Catalog& catalog);
RestOperations table_operations(Lake& lake, Catalog& catalog);
RestOperations view_operations(Catalog& catalog, Runtime& runtime);

inline RestAnswer json_answer(const Json& json) { return {json.dump()}; }
// The `location` that a request to create something gives, if any.
std::optional<std::string> location_in(const Json& body);

[[noreturn]] void fail_missing(const Name& name, EntryType type);
void require_entry(Catalog& catalog, const Name& name, EntryType type);
// Gives its properties.
Properties require_namespace(Catalog& catalog, const Namespace& space);
// For a new entry of this type: its namespace exists, and nothing has the name.
void require_free(Catalog& catalog, const Name& name, EntryType type);

// Runs `use`, and turns its NotFound into the protocol's error for a missing entry.
template <class Use>
auto with_entry(const Name& name, EntryType type, Use use) try {
  return use();
} catch (const Error& error) {
  if (error.kind != NotFound) throw;
  fail_missing(name, type);
}

// The page of `names` that the request asks for, as `key`, each made JSON by `describe`.
RestAnswer listing(const RestRequest& request, std::vector<std::string> names, const char* key,
                   const std::function<Json(const std::string&)>& describe);

// LoadTableResult and LoadViewResult. A staged table has no location.
RestAnswer load_result(const std::string& metadata_location, std::string_view metadata);

}  // namespace bergy::server
