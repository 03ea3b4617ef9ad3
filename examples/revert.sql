-- The second act, after recover.sql. It happens again, and this time nobody notices for a day.
USE shop;

ALTER TABLE orders SET IDENTIFIER FIELDS order_id;

DELETE FROM orders WHERE region = 'west';

INSERT INTO orders VALUES (12, 'north', 8.40, '2025-06-07 08:05'), (13, 'west', 27.00, '2025-06-07 12:10');

INSERT INTO orders VALUES (14, 'south', 5.50, '2025-06-08 09:45');

-- A rollback would now abandon two good loads. Bisect finds the commit at which the old orders of the west went.
CALL system.bisect('shop.orders', 'SELECT count(*) > 1 FROM candidate WHERE region = ''west''');

-- At a prompt you would paste that id. The changelog gives it too, and shows just what the commit did.
SET VARIABLE bad = (SELECT _commit_snapshot_id FROM table_changes('shop.orders') WHERE _change_type = 'DELETE' LIMIT 1);

SELECT order_id, region, amount, _change_type FROM table_changes('shop.orders')
  WHERE _commit_snapshot_id = getvariable('bad') ORDER BY order_id;

-- Order 3 was meant to go. The revert brings the others back, in a new commit on top of the later loads.
CALL system.revert_snapshot('shop.orders', getvariable('bad'), where => 'order_id <> 3');

SELECT region, list(order_id ORDER BY order_id) AS orders FROM orders GROUP BY region ORDER BY region;
