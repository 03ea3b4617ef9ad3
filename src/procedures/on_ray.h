// The arguments with which a procedure sends its rewrites to a Ray cluster.
#pragma once

#include <memory>

#include "cluster/rewrite.h"
#include "procedures/procedure.h"

namespace bergy {

inline constexpr Param kRayParam = {"ray", ParamType::Text,
                                    "Rewrite files on the Ray cluster at this address, such as `auto` or `head:6379`"};
inline constexpr Param kRayOptionsParam = {"ray_options", ParamType::Map,
                                           "Ray's options for each task, such as `num_cpus` and `max_retries`"};

// Connected for as long as it lives, if the call names a cluster.
class OnRay {
 public:
  explicit OnRay(const Invocation& call);

  // For a table in that place. Empty, which means here, if there is no cluster.
  Dispatch dispatch(const NamespaceRef& place) const;

 private:
  const Invocation& call_;
  std::unique_ptr<Cluster> cluster_;
};

}  // namespace bergy
