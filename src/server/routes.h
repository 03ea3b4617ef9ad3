// What the server answers. What they are given must outlive the routes.
#pragma once

#include "bergy/frontend/serving.h"
#include "server/board.h"
#include "server/http/http.h"

namespace bergy::server {

// Iceberg's REST protocol.
Routes rest_routes(Lake& lake, const std::optional<std::string>& branch);

struct Site {
  Lake& lake;
  Board& board;
  std::function<Lake(std::shared_ptr<Runtime>)> connect;  // to the same catalog anew, with the same guards
};
// The page: its files, and the routes under /api that it asks.
Routes page_routes(const Site& site);

}  // namespace bergy::server
