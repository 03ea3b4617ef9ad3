// The table of orders, and a second one beside it.
#pragma once

#include "api/orders.h"

namespace bergy {

inline const Name kOrders = {{"shop"}, "orders"}, kReturns = {{"shop"}, "returns"};

class Shop : public Orders {
 protected:
  void expect_main(const Ids& of_orders, const Ids& of_returns) const {
    EXPECT_EQ(ids(scan(catalog->load(kOrders))), of_orders);
    EXPECT_EQ(ids(scan(catalog->load(kReturns))), of_returns);
  }

  const Table returns = append(create("returns", {.columns = columns}), rows({{10, "north"}}));
};

}  // namespace bergy
