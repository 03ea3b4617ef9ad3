-- A shop's nightly job, as it was written for Spark. Its first three statements stand in for what would arrive.
CREATE TABLE raw_events USING iceberg AS
SELECT id,
       to_json(named_struct('user', pmod(hash(id, 1), 2000), 'sku', format_string('sku-%03d', pmod(hash(id, 2), 150)),
                            'qty', pmod(hash(id, 3), 5) + 1,
                            'coupon', if(id % 7 = 0, concat('SAVE', id % 4 * 5), NULL))) AS body,
       elt(int(id % 5) + 1, 'view', 'view', 'cart', 'Purchase ', 'purchase') AS kind,
       from_unixtime(1730419200 + pmod(xxhash64(id), 6 * 86400), 'dd/MM/yyyy HH:mm:ss') AS sent,
       concat('https://shop.example/', elt(int(id % 3) + 1, 'home', 'sale', 'item'), '?utm_source=', id % 4) AS url
FROM range(100000);

CREATE TABLE raw_customers USING iceberg AS
SELECT id, concat(' ', elt(int(id % 4) + 1, 'ada', 'JOSÉ', 'li', 'grace'), ' no', id) AS name,
       CASE WHEN id % 11 <> 0 THEN concat('User', id, '@Mail', id % 3, '.example') END AS email,
       elt(int(id % 3) + 1, 'America/New_York', 'Europe/Berlin', 'Asia/Kolkata') AS zone,
       string(date_sub(DATE '2024-10-31', int(id % 700))) AS joined
FROM range(1900);

CREATE TABLE products USING iceberg AS
SELECT concat('sku-', lpad(id, 3, '0')) AS sku, CAST(id * 1.37 + 0.99 AS DECIMAL(9, 2)) AS price,
       concat_ws(',', 'all', if(id % 2 = 0, 'even', NULL), if(id % 5 = 0, 'Five', NULL)) AS tags
FROM range(150);

CREATE TABLE customers (id BIGINT, name STRING, domain STRING, email_hash STRING, zone STRING, joined DATE, tier STRING)
USING iceberg;

INSERT INTO customers
SELECT id, initcap(trim(name)), nullif(regexp_extract(lower(email), '@([\\w.]+)$', 1), ''), sha2(lower(email), 256), zone,
       to_date(joined), 'new'
FROM raw_customers;

CREATE TABLE events (id BIGINT, user_id INT, sku STRING, qty INT, coupon STRING, kind STRING, at TIMESTAMP, source STRING)
USING iceberg PARTITIONED BY (days(at));

INSERT INTO events
SELECT id, b.user, b.sku, b.qty, get_json_object(body, '$.coupon'), lower(trim(kind)),
       to_timestamp(sent, 'dd/MM/yyyy HH:mm:ss'), split(url, '=')[1]
FROM (SELECT *, from_json(body, 'user INT, sku STRING, qty INT') AS b FROM raw_events) r;

CREATE TABLE strangers USING iceberg AS
SELECT user_id, count(*) AS events, min(at) AS first_seen
FROM events e LEFT ANTI JOIN customers c ON e.user_id = c.id GROUP BY user_id;

DELETE FROM events WHERE user_id IN (SELECT user_id FROM strangers);

UPDATE events SET coupon = NULL WHERE coupon RLIKE '^SAVE0$';

CREATE TABLE orders USING iceberg AS
SELECT e.id, e.user_id, e.sku, e.qty, to_date(from_utc_timestamp(e.at, c.zone)) AS day, e.qty * p.price AS gross,
       round(e.qty * p.price * (1 - nvl(CAST(substr(e.coupon, 5) AS DECIMAL(3, 0)), 0) / 100), 2) AS net
FROM events e JOIN products p ON e.sku = p.sku JOIN customers c ON c.id = e.user_id
WHERE e.kind = 'purchase' AND e.at >= '2024-11-01';

CREATE TABLE daily (day DATE, weekday STRING, orders BIGINT, buyers BIGINT, net DECIMAL(18, 2), basket DECIMAL(18, 4))
USING iceberg PARTITIONED BY (day);

INSERT INTO daily
SELECT day, date_format(day, 'EEE'), count(*), count(DISTINCT user_id), sum(net), avg(net) FROM orders GROUP BY day;

CREATE TABLE growth USING iceberg AS
SELECT day, net - lag(net, 1, 0) OVER (ORDER BY day) AS change, net / sum(net) OVER () AS share,
       avg(net) OVER (ORDER BY day ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS smooth
FROM daily;

CREATE TABLE sessions USING iceberg AS
WITH gaps AS (
  SELECT id, user_id, at, kind,
         unix_timestamp(at) - unix_timestamp(lag(at) OVER (PARTITION BY user_id ORDER BY at, id)) AS gap
  FROM events),
numbered AS (
  SELECT *, sum(if(gap IS NULL OR gap > 7200, 1, 0)) OVER (PARTITION BY user_id ORDER BY at, id) AS number FROM gaps)
SELECT user_id, number, min(at) AS began, timestampdiff(MINUTE, min(at), max(at)) AS minutes,
       sort_array(collect_set(kind)) AS kinds
FROM numbered GROUP BY user_id, number;

CREATE TABLE funnel USING iceberg AS
SELECT date_trunc('DAY', began) AS day, count(*) AS sessions, count_if(array_contains(kinds, 'cart')) AS carts,
       round(100.0 * count_if(exists(kinds, k -> k LIKE 'pur%')) / count(*), 1) AS bought
FROM sessions GROUP BY 1;

CREATE TABLE product_tags USING iceberg AS
SELECT sku, pos, upper(tag) AS tag FROM products LATERAL VIEW posexplode(split(tags, ',')) t AS pos, tag;

CREATE TABLE sales_cube USING iceberg AS
SELECT coalesce(tag, '*') AS tag, day, sum(qty) AS units, sum(gross - net) AS discount
FROM orders JOIN product_tags USING (sku) GROUP BY ROLLUP (product_tags.tag, day);

CREATE TABLE bestsellers USING iceberg AS
SELECT * FROM (
  SELECT day, sku, sum(net) AS net, row_number() OVER (PARTITION BY day ORDER BY sum(net) DESC, sku) AS place
  FROM orders GROUP BY day, sku) ranked
WHERE place <= 3;

CREATE TABLE customer_value USING iceberg AS
SELECT user_id, datediff('2024-11-08', max(day)) AS recency, count(*) AS frequency, sum(net) AS spent,
       percentile_approx(net, 0.5) AS typical, max_by(sku, id) AS last_sku,
       ntile(4) OVER (ORDER BY sum(net), user_id) AS quartile
FROM orders GROUP BY user_id;

MERGE INTO customers c USING customer_value v ON c.id = v.user_id
WHEN MATCHED AND v.quartile = 4 THEN UPDATE SET tier = 'gold'
WHEN MATCHED THEN UPDATE SET tier = if(months_between(DATE '2024-11-08', c.joined) > 12, 'loyal', 'regular');

MERGE INTO customers c USING strangers s ON c.id = s.user_id
WHEN NOT MATCHED THEN INSERT (id, name, domain, email_hash, zone, joined, tier)
VALUES (s.user_id, 'Guest ' || s.user_id, NULL, NULL, 'UTC', to_date(s.first_seen), 'guest');

ALTER TABLE customers ADD COLUMN cohort STRING;

UPDATE customers SET cohort = date_format(trunc(joined, 'quarter'), "yyyy-'Q'Q");

CREATE TABLE cohorts USING iceberg AS
SELECT cohort, count(*) AS customers, count(domain) / count(*) AS reachable,
       array_join(array_sort(collect_set(tier)), '|') AS tiers
FROM customers GROUP BY cohort HAVING count(*) > 10;

CREATE TABLE abandoned USING iceberg AS
SELECT user_id, sku FROM events WHERE kind = 'cart' EXCEPT SELECT user_id, sku FROM orders;

CREATE TABLE reminders USING iceberg AS
SELECT c.id, md5(concat_ws('|', c.id, c.domain)) AS token, next_day(DATE '2024-11-08', 'Mon') + int(c.id % 3) AS send_on
FROM customers c LEFT SEMI JOIN abandoned a ON a.user_id = c.id
WHERE NOT c.domain <=> 'mail2.example';

CREATE TABLE sources (source STRING, hour INT, events BIGINT) USING iceberg;

INSERT OVERWRITE sources SELECT source, hour(at + INTERVAL 30 MINUTES), count(*) FROM events GROUP BY ALL;

DROP TABLE raw_events;
