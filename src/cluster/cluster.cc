#include "cluster/cluster.h"

#include <map>

#include "base/errors.h"

namespace bergy {
namespace {

RayConnector& connector() {
  static RayConnector chosen;
  return chosen;
}

}  // namespace

Error error_of_answer(const Json& json) {
  static const std::map<std::string, ErrorKind> kinds = {{"InvalidInput", InvalidInput},
                                                         {"NotFound", NotFound},
                                                         {"Denied", Denied},
                                                         {"Corrupt", Corrupt},
                                                         {"Unsupported", Unsupported}};
  const auto kind = kinds.find(json["kind"].string());
  return {kind == kinds.end() ? Unavailable : kind->second, json["message"].string(),
          json.find_string("hint").value_or("")};
}

void set_ray_connector(RayConnector way) { connector() = std::move(way); }

std::unique_ptr<Cluster> connect_ray(const std::string& address, const Properties& options, const Runtime& runtime) {
  if (!connector()) {
    throw Error(Unsupported, "this program cannot reach a Ray cluster",
                "run it from Python, or with  bergy compact --ray ADDRESS");
  }
  return connector()(address, options, runtime);
}

}  // namespace bergy
