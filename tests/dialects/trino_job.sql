-- A shop's nightly job, written for Trino. It makes its own input, so that both engines start from nothing.

CREATE TABLE raw_customers AS
SELECT n AS id,
       '  ' || element_at(ARRAY['ada', 'Björn', 'CHEN', 'dalia', 'Émile'], n % 5 + 1) || ' ' || chr(65 + n % 26) || '. ' AS name,
       if(n % 11 = 0, NULL, format('User%s@%s.example', n, ARRAY['Mail', 'post', 'web'][n % 3 + 1])) AS email,
       ARRAY['de', 'fr', 'us', 'jp'][n % 4 + 1] AS country,
       CAST(date_add('day', -n * 3, DATE '2024-01-01') AS varchar) AS joined
FROM UNNEST(sequence(1, 500)) AS t(n);

CREATE TABLE products (id integer, sku varchar, category varchar, price decimal(9, 2), tags array(varchar));

INSERT INTO products
SELECT CAST(n AS integer), 'SKU-' || lpad(CAST(n AS varchar), 4, '0'),
       CASE n % 3 WHEN 0 THEN 'books' WHEN 1 THEN 'games' ELSE 'tools' END,
       CAST(n * 137 % 9000 + 199 AS decimal(9, 2)) / 100,
       slice(split('new,sale,gift,bulk,eco', ','), n % 4 + 1, n % 3)
FROM UNNEST(sequence(1, 60)) AS t(n);

CREATE TABLE raw_events AS
SELECT n AS id,
       date_format(TIMESTAMP '2024-01-25 00:00:00' + n * 173 * INTERVAL '1' SECOND, '%d/%m/%Y %H:%i:%s') AS at,
       format('{"customer":%s,"kind":"%s","item":{"id":%s,"count":"%s"},"discount":0.%s0}',
              n * n % 499 + 1, if(n % 7 < 4, 'view', 'order'), n * 7 % 60 + 1, if(n % 97 = 0, 'n/a', CAST(n % 4 + 1 AS varchar)), n % 3) AS body,
       '/shop/' || ARRAY['home', 'search', 'item'][n % 3 + 1] || if(n % 5 = 0, '', '?utm_source=ad' || CAST(n % 4 AS varchar)) AS url
FROM (SELECT a * 100 + b AS n FROM UNNEST(sequence(0, 199)) AS x(a) CROSS JOIN UNNEST(sequence(1, 100)) AS y(b));

CREATE TABLE customers AS
SELECT id, upper(substr(trim(name), 1, 1)) || lower(substr(trim(name), 2)) AS name,
       lower(to_hex(sha256(to_utf8(lower(email))))) AS email_hash,
       coalesce(lower(split_part(email, '@', 2)), 'unknown') AS domain,
       upper(country) AS country, date(joined) AS joined, CAST('new' AS varchar) AS tier
FROM raw_customers;

CREATE TABLE events (
    id bigint, at timestamp(6), customer bigint, kind varchar, product integer, quantity integer, discount decimal(3, 2),
    page varchar, source varchar
) WITH (partitioning = ARRAY['month(at)']);

INSERT INTO events
SELECT id, date_parse(at, '%d/%m/%Y %H:%i:%s'), CAST(json_extract_scalar(body, '$.customer') AS bigint),
       json_extract_scalar(body, '$.kind'), CAST(json_extract_scalar(body, '$.item.id') AS integer),
       TRY_CAST(json_extract_scalar(body, '$.item.count') AS integer),
       CAST(json_extract_scalar(body, '$.discount') AS decimal(3, 2)),
       regexp_extract(url, '^/shop/(\w+)', 1), regexp_extract(url, 'utm_source=([^&]+)', 1)
FROM raw_events;

CREATE TABLE rejected AS SELECT id, at, 'no quantity' AS reason FROM events WHERE quantity IS NULL;

DELETE FROM events WHERE quantity IS NULL;

UPDATE events SET source = 'direct' WHERE source IS NULL AND page <> 'search';

CREATE TABLE orders WITH (partitioning = ARRAY['category']) AS
SELECT e.id, CAST(e.at AS date) AS day, e.customer, e.product, p.category, e.quantity,
       CAST(round(e.quantity * p.price * (1 - e.discount), 2) AS decimal(12, 2)) AS amount
FROM events e JOIN products p ON p.id = e.product
WHERE e.kind = 'order';

CREATE TABLE daily_sales AS
SELECT day, category, count(*) AS orders, count(DISTINCT customer) AS buyers, sum(amount) AS revenue,
       avg(amount) AS basket, sum(quantity) / count(*) AS whole_items, count_if(amount > 100) AS large
FROM orders WHERE day < DATE '2024-03-01' GROUP BY 1, 2;

INSERT INTO daily_sales
SELECT day, category, count(*), count(DISTINCT customer), sum(amount), avg(amount), sum(quantity) / count(*), count_if(amount > 100)
FROM orders WHERE day >= DATE '2024-03-01' GROUP BY day, category;

CREATE TABLE trends AS
SELECT day, category, revenue - lag(revenue, 1, 0) OVER w AS change,
       avg(revenue) OVER (PARTITION BY category ORDER BY day ROWS BETWEEN 6 PRECEDING AND CURRENT ROW) AS week_average,
       round(100 * revenue / sum(revenue) OVER (PARTITION BY day), 1) AS share
FROM daily_sales WINDOW w AS (PARTITION BY category ORDER BY day);

CREATE TABLE calendar AS
SELECT day, day_of_week(day) AS weekday, week(day) AS week, format_datetime(day, 'MMM yyyy') AS label,
       day = last_day_of_month(day) AS closes_month
FROM UNNEST(sequence(DATE '2024-01-20', DATE '2024-03-10')) AS t(day);

CREATE TABLE weekly_sales AS
SELECT date_trunc('week', c.day) AS week, coalesce(sum(s.revenue), 0) AS revenue,
       sum(s.revenue) FILTER (WHERE c.weekday IN (6, 7)) AS weekend
FROM calendar c LEFT JOIN daily_sales s ON s.day = c.day GROUP BY 1;

CREATE TABLE totals AS
SELECT c.country, o.category, grouping(c.country, o.category) AS level, sum(o.amount) AS revenue
FROM orders o JOIN customers c ON c.id = o.customer GROUP BY ROLLUP (c.country, o.category);

CREATE TABLE visits AS
WITH marked AS (
    SELECT id, customer, at, page,
           if(date_diff('minute', lag(at) OVER (PARTITION BY customer ORDER BY at), at) <= 600, 0, 1) AS starts
    FROM events
), numbered AS (
    SELECT *, sum(starts) OVER (PARTITION BY customer ORDER BY at) AS visit FROM marked
)
SELECT customer, visit, min(at) AS began, date_diff('second', min(at), max(at)) AS seconds,
       array_join(array_agg(page ORDER BY at), ' > ') AS path
FROM numbered GROUP BY customer, visit;

CREATE TABLE tag_sales AS
SELECT tag, place, sum(o.amount) AS revenue
FROM orders o JOIN products p ON p.id = o.product CROSS JOIN UNNEST(p.tags) WITH ORDINALITY AS t(tag, place)
GROUP BY tag, place;

CREATE TABLE best_sellers AS
SELECT category, product, revenue, place FROM (
    SELECT category, product, sum(amount) AS revenue,
           row_number() OVER (PARTITION BY category ORDER BY sum(amount) DESC, product) AS place
    FROM orders GROUP BY category, product
) WHERE place <= 3;

CREATE TABLE customer_value AS
SELECT customer, sum(amount) AS spent, max_by(product, id) AS last_product,
       array_sort(array_distinct(array_agg(category))) AS categories,
       date_diff('day', max(day), DATE '2024-03-10') AS idle_days
FROM orders GROUP BY customer;

MERGE INTO customers c USING customer_value v ON c.id = v.customer
WHEN MATCHED AND v.spent >= 3500 THEN UPDATE SET tier = 'gold'
WHEN MATCHED THEN UPDATE SET tier = if(cardinality(v.categories) = 3, 'silver', 'bronze');

UPDATE products SET price = round(price * 1.035, 2) WHERE contains(tags, 'eco') OR any_match(tags, t -> t LIKE 'b%');

CREATE TABLE cohorts AS
SELECT date_format(joined, '%Y-%m') AS cohort, date_diff('month', min(joined), DATE '2024-03-31') AS age, count(*) AS customers,
       CAST(count_if(tier <> 'new') AS double) / count(*) AS buying
FROM customers GROUP BY 1;

CREATE TABLE to_contact AS
SELECT id, 'never ordered' AS why FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer = c.id)
UNION ALL
SELECT customer, concat('idle for ', CAST(idle_days AS varchar), ' days') FROM customer_value WHERE idle_days > 5;

DELETE FROM to_contact WHERE id IN (SELECT id FROM customers WHERE email_hash IS NULL);

CREATE TABLE sources AS
SELECT source, count(*) AS events, 1000 * count_if(kind = 'order') / count(*) AS orders_per_thousand,
       element_at(histogram(page), 'item') AS item_pages
FROM events GROUP BY source ORDER BY source LIMIT 4;

ALTER TABLE sources ADD COLUMN paid boolean;

UPDATE sources SET paid = regexp_like(source, '^ad\d$');

DROP TABLE raw_events;
