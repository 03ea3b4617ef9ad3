#include "sql/workspace/redirection.h"

#include <algorithm>

#include "base/errors.h"
#include "bergy/util/text.h"
#include "sql/syntax/tokens.h"

namespace bergy {
namespace {

using Parts = std::vector<std::string>;

bool starts_with_parts(std::span<const std::string> parts, const Parts& start) {
  return std::ranges::mismatch(start, parts, equal_ignoring_case).in1 == start.end();
}

// How many of the parts name the namespace of a copied table, and what stands for them in the copy.
std::optional<std::pair<size_t, Parts>> new_start(const Parts& parts, const Renaming& renaming,
                                                  const std::vector<Name>& copied) {
  for (const bool has_catalog : {true, false}) {
    if (has_catalog && !equal_ignoring_case(parts[0], renaming.from_catalog)) continue;
    for (const Name& name : copied) {
      if (!starts_with_parts(std::span(parts).subspan(has_catalog ? 1 : 0), parts_of(name))) continue;
      Parts start = renaming.of(name.space);
      if (has_catalog) start.insert(start.begin(), renaming.to_catalog);
      const size_t count = name.space.size() + (has_catalog ? 1 : 0);
      return start.size() == count && starts_with_parts(parts, start) ? std::nullopt
                                                                      : std::optional(std::pair(count, start));
    }
  }
  return std::nullopt;
}

std::string redirected_sql(const ViewRepresentation& view, const Renaming& renaming, const std::vector<Name>& copied) {
  const char mark = lower(view.dialect).starts_with("spark") ? '`' : '"';
  const std::vector<Token> tokens = Tokenizer(view.sql).next_statement().value_or(std::vector<Token>());
  std::string sql;
  size_t done = 0;
  for (size_t first = 0, end = 1; first < tokens.size(); first = end++) {
    if (!tokens[first].is_name()) continue;
    Parts parts = {tokens[first].text};
    for (; end + 1 < tokens.size() && tokens[end].is(".") && tokens[end + 1].is_name(); end += 2)
      parts.push_back(tokens[end + 1].text);
    auto start = new_start(parts, renaming, copied);
    if (!start) continue;
    for (std::string& part : start->second) part = quote(part, mark);
    sql += view.sql.substr(done, tokens[first].offset - done) + join(start->second, ".");
    done = tokens[first + 2 * (start->first - 1)].end;
  }
  return sql + view.sql.substr(done);
}

}  // namespace

ViewVersion redirected_view(ViewVersion view, const Renaming& renaming, const std::vector<Name>& copied) {
  if (renaming.from == renaming.to && renaming.from_catalog == renaming.to_catalog) return view;
  for (ViewRepresentation& representation : view.representations) try {
      representation.sql = redirected_sql(representation, renaming, copied);
    } catch (const SqlError& error) {
      fail(Unsupported, "its SQL in the dialect {} cannot be read: {}", representation.dialect, error.message);
    }
  if (view.default_catalog == renaming.from_catalog) view.default_catalog = renaming.to_catalog;
  view.default_namespace = renaming.of(view.default_namespace);
  return view;
}

}  // namespace bergy
