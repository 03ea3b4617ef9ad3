#include "catalog/joint.h"

#include <set>

namespace bergy {

std::vector<Move> in_working_order(const std::vector<Move>& moves) {
  std::set<Name> renamed;
  for (const auto& [subject, before, after] : moves) {
    if (subject != Move::OfNamespace && before && after) renamed.insert(before->name);
  }
  std::vector<Move> first, second, third;
  for (const auto& [subject, before, after] : moves) {
    if (before && after && (subject == Move::OfNamespace || !renamed.contains(after->name))) {
      second.push_back({subject, before, after});
      continue;
    }
    if (before) first.push_back({subject, before, {}});
    if (after) third.push_back({subject, {}, after});
  }
  for (const auto* more : {&second, &third}) first.insert(first.end(), more->begin(), more->end());
  return first;
}

std::vector<Move> moves_of(const JointCommit& joint) {
  std::vector<Move> moves;
  const auto add = [&](Move::Subject subject, const auto& part) {
    if (part.naming.stays()) return;
    Move& move = moves.emplace_back(subject, Move::Side{part.base.name, part.base.metadata_location});
    if (!part.naming.dropped) move.after = {name_after(part), part.base.metadata_location};
  };
  for (const auto& part : joint.tables) add(Move::OfTable, part);
  for (const auto& part : joint.views) add(Move::OfView, part);
  return in_working_order(moves);
}

}  // namespace bergy
