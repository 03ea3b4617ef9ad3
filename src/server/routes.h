// What the server answers. The lake must outlive the routes.
#pragma once

#include "bergy/frontend/serving.h"
#include "server/http/http.h"

namespace bergy::server {

// Iceberg's REST protocol.
Routes rest_routes(Lake& lake, const std::optional<std::string>& branch);
// The page that shows a table's history: its files, and the routes under /api that it asks.
Routes page_routes(Lake& lake);

}  // namespace bergy::server
