// Makes a table in the folder that it is given, deletes too much from it, and rolls that back.
#include <bergy/error.h>
#include <bergy/session.h>

#include <iostream>

int main(int argc, char** argv) try {
  bergy::Session session({.warehouse = argc > 1 ? argv[1] : "./warehouse"});
  session.execute(R"(
    CREATE NAMESPACE shop;
    CREATE TABLE shop.orders (order_id BIGINT, region STRING);
    INSERT INTO shop.orders VALUES (1, 'north'), (2, 'south'), (3, 'south');
    DELETE FROM shop.orders WHERE region = 'south';
  )");

  // A table is a value: its metadata as it was when it was loaded.
  const bergy::Table orders = session.table("shop.orders");
  for (const auto& snapshot : orders.metadata->snapshots)
    std::cout << snapshot->operation() << " left " << snapshot->count("total-records").value_or(0) << '\n';

  // The rollback is refused if someone has committed since we looked.
  const bergy::Snapshot& bad = *orders.metadata->head();
  session.call("rollback_to_snapshot",
               {{"table", "shop.orders"}, {"snapshot_id", bad.parent_id}, {"expected_snapshot_id", bad.id}});

  for (const bergy::Row& row : session.query("SELECT region, count(*) FROM shop.orders GROUP BY 1 ORDER BY 1"))
    std::cout << row[0].bytes() << " has " << row[1].integer() << '\n';
  return 0;
} catch (const bergy::Error& error) {
  std::cerr << "error: " << error.message << '\n';
  if (!error.hint.empty()) std::cerr << "hint: " << error.hint << '\n';
  return 1;
}
