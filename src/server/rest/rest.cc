// The routes of Iceberg's REST protocol.
#include <fmt/format.h>

#include <charconv>
#include <map>
#include <mutex>

#include "bergy/util/text.h"
#include "server/routes.h"

namespace bergy::server {
namespace {

Response respond(const RestOperation& operation, const Request& request) try {
  RestRequest asked{.queries = request.queries,
                    .known_etag = request.header("if-none-match"),
                    .integer_query = std::bind_front(&Request::integer_query, &request),
                    .read_json = std::bind_front(&Request::read_json, &request)};
  for (const auto& [param, value] : request.params) {
    if (param == "namespace") {
      asked.name.space = split(value, '\x1f');
    } else if (param != "prefix") {
      asked.name.name = value;
    }
  }
  auto [json, etag] = operation.run(asked);
  Response response =
      json.empty() ? Response{etag.empty() ? 204 : 304} : Response{200, "application/json", std::move(json)};
  if (!etag.empty()) response.headers = {{"ETag", etag}};
  return response;
} catch (const TypedError& error) {
  throw Refusal(refusal_for(error).status, error.type, error.message, error.hint);
}

// A client asks for the warehouse `branch:NAME`, and is told a prefix. That has the name in hexadecimal, since clients
// differ in how they encode one.
constexpr std::string_view kBranchWarehouse = "branch:", kBranchPrefix = "branch-";

std::string prefix_of(const std::string& branch) {
  std::string prefix(kBranchPrefix);
  for (const unsigned char c : branch) prefix += fmt::format("{:02x}", c);
  return prefix;
}

std::string branch_in(const std::string& prefix) {
  std::string branch;
  for (size_t at = kBranchPrefix.size(); at + 2 <= prefix.size(); at += 2) {
    unsigned char c = 0;
    std::from_chars(&prefix[at], &prefix[at + 2], c, 16);
    branch += static_cast<char>(c);
  }
  if (prefix_of(branch) != prefix) throw Error(ErrorKind::NotFound, "there is no route under /v1/" + prefix);
  return branch;
}

// The operations of the branches that have been asked for lately.
class Branches {
 public:
  explicit Branches(Lake& lake) : lake_(lake) {}

  std::shared_ptr<const RestOperations> of(const std::string& branch) {
    constexpr size_t kMostKept = 16;
    const std::lock_guard lock(mutex_);
    if (const auto kept = kept_.find(branch); kept != kept_.end()) return kept->second;
    const auto catalog = branch == kMainBranch ? lake_.catalog() : lake_.branch_catalog(branch);
    if (kept_.size() == kMostKept) kept_.clear();
    return kept_[branch] = std::make_shared<const RestOperations>(rest_operations(lake_, catalog));
  }

 private:
  Lake& lake_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const RestOperations>> kept_;
};

}  // namespace

Routes rest_routes(Lake& lake, const std::optional<std::string>& branch) {
  const auto branches = std::make_shared<Branches>(lake);
  const auto operations = branches->of(branch.value_or(kMainBranch));
  Routes routes, prefixed;
  for (size_t i = 0; i < operations->size(); ++i) {
    const RestOperation& operation = (*operations)[i];
    const Access access = operation.use == RestOperation::Reads ? Access::Read : Access::Write;
    routes.push_back({operation.method, "/v1" + operation.path, access, std::bind_front(respond, operation)});
    prefixed.push_back(
        {operation.method, "/v1/{prefix}" + operation.path, access, [branches, i](const Request& request) {
           return respond(branches->of(branch_in(request.params.at("prefix")))->at(i), request);
         }});
  }
  // Any other warehouse that a client names does not matter: the server holds one catalog.
  routes.push_back({"GET", "/v1/config", Access::Read, [&lake, branches, operations](const Request& request) {
                      Json::Array endpoints;
                      for (const RestOperation& operation : *operations) {
                        if (!operation.path.starts_with("/transactions") ||
                            lake.catalog()->atomicity() != Atomicity::OneTable)
                          endpoints.emplace_back(fmt::format("{} /v1/{{prefix}}{}", operation.method, operation.path));
                      }
                      Json::Object overrides;
                      const auto warehouse = request.queries.find("warehouse");
                      if (warehouse != request.queries.end() && warehouse->second.starts_with(kBranchWarehouse)) {
                        const std::string name = warehouse->second.substr(kBranchWarehouse.size());
                        branches->of(name);  // so that a refusal comes now
                        overrides = {{"prefix", prefix_of(name)}};
                      }
                      return Response::json(Json::Object{
                          {"defaults", Json::Object()}, {"overrides", overrides}, {"endpoints", endpoints}});
                    }});
  std::ranges::move(prefixed, std::back_inserter(routes));
  return routes;
}

}  // namespace bergy::server
