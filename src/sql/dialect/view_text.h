// What can be told from the tokens of a view's SQL.
#pragma once

#include "sql/syntax/tokens.h"

namespace bergy {

// Whether the query may select columns without naming them, as `*` does.
bool has_star(Tokens tokens);
// Whether the result may also depend on the order of those columns, as with a UNION or a list of aliases.
bool depends_on_column_order(Tokens tokens);

}  // namespace bergy
