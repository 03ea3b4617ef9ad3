// Parameters and Arrow streams through the public API. tests/python goes into their details.
#include <arrow/c/abi.h>
#include <gmock/gmock.h>

#include "bergy/error.h"
#include "bergy/session.h"

namespace bergy {
namespace {

const SessionOptions kNowhere = {.warehouse = testing::TempDir() + "never-written"};

TEST(Parameters, AreValuesAndNeverText) {
  Session session(kNowhere);
  const std::string text = "'); SELECT '";
  const Parameters given = {{"1", {{Kind::String}, text}}, {"price", {decimal_type(9, 2), Int128{1250}}}};
  EXPECT_EQ(session.query_with("SELECT ?, CAST($price AS VARCHAR)", given), (std::vector<Row>{{text, "12.50"}}));
  EXPECT_THROW(session.query_with("SELECT ?", {{"1", {{Kind::String}, "\xff"}}}), Error);
}

TEST(Parameters, AStreamOutlivesItsSessionAndIsATableInAnother) {
  ArrowArrayStream rows{};
  Session(kNowhere).stream("SELECT range AS id FROM range(?)", {{"1", {{Kind::Long}, 200'000}}}, &rows);
  EXPECT_EQ(Session(kNowhere).query_with("SELECT count(*), max(id) FROM $rows", {{"rows", {.rows = &rows}}}),
            (std::vector<Row>{{200'000, 199'999}}));
  EXPECT_EQ(rows.release, nullptr);
}

}  // namespace
}  // namespace bergy
