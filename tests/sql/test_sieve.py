"""A scan drops rows early, by ranges, dictionaries and the keys of joins. That never changes a result."""

import random

import pytest

from scan.test_pruning import STORED, VALUES, condition
from support.inspection import results

PLAIN = "(FROM db.t LIMIT 1000000000)"  # no filter or key gets below a limit
SUMMARY = "count(*), sum(hash(t) % 1000003)"
KEYS = {
    "dense": "(hash(n, 1) % 3000)::INT - 1500",
    "sparse": "(hash(n, 2) % 5000)::BIGINT * 1000000007",
    "edges": "[-9223372036854775808, 9223372036854775807, 0, -1, n][(1 + hash(n, 3) % 5)::INT]",
    "nullable": "nullif((hash(n, 4) % 40)::BIGINT, 7)",
    "day": "DATE '2025-01-01' + (hash(n, 5) % 900)::INT",
    "price": "((hash(n, 6) % 2000) / 4)::DECIMAL(15, 2)",
}
JOINS = [
    "{t} t JOIN {k} k ON t.{a} = k.{a}",
    "{t} t JOIN {k} k ON t.{a} = k.{a} AND t.{b} = k.{b}",
    "{t} t JOIN {k} k ON t.{a} = k.{a} AND t.{b} <> k.{b}",
    "{t} t JOIN {k} k ON t.{a} IS NOT DISTINCT FROM k.{a}",
    "{t} t JOIN {k} k ON t.dense = k.nullable",
    "{t} t RIGHT JOIN {k} k ON t.{a} = k.{a} AND t.n % 2 = 0",
    "{t} t LEFT JOIN {k} k ON t.{a} = k.{a}",
    "{t} t FULL JOIN {k} k ON t.{a} = k.{a}",
    "{t} t SEMI JOIN {k} k ON t.{a} = k.{a}",
    "{t} t ANTI JOIN {k} k ON t.{a} = k.{a}",
    "{k} t SEMI JOIN {t} k ON t.{a} = k.{a} AND t.n < k.n",
    "{k} t ANTI JOIN {t} k ON t.{a} = k.{a} AND t.n < k.n",
    "{t} t LEFT JOIN {k} j ON t.{b} = j.{b} JOIN {k} k ON t.{a} = k.{a}",
    "{t} t FULL JOIN {k} j ON t.{b} = j.{b} JOIN {k} k ON t.{a} IS NOT DISTINCT FROM k.{a}",
    "{k} t WHERE EXISTS (FROM {t} o WHERE o.{a} = t.{a} AND o.n <> t.n)",
    "{k} t WHERE n > (SELECT avg(n) FROM {t} o WHERE o.{a} IS NOT DISTINCT FROM t.{a})",
    "{k} t WHERE {a} NOT IN (SELECT {a} FROM {t} WHERE n % 50 = 0)",
]


def assert_same_without_the_sieve(bergy, script, queries, answers=15):
    found = results(bergy, *script, *(query.replace("{t}", t) for query in queries for t in ("db.t", PLAIN)))
    for query, sifted, plain in zip(queries, found[::2], found[1::2], strict=True):
        assert sifted == plain, query
    assert len({str(rows) for rows in found}) >= answers


@pytest.mark.parametrize("seed", range(2))
def test_filters(bergy, seed):
    rng = random.Random(seed)
    picks = [
        f"[{', '.join(pool)}, NULL][(1 + hash(n, {seed}, '{name}') % {len(pool) + (name != 's' or seed)})::INT]"
        for name, pool in STORED.items()
    ]
    columns = ", ".join(VALUES).replace("DECIMAL(5, 2)", f"DECIMAL({(5, 15)[seed]}, 2)")
    script = [
        "CREATE NAMESPACE db",
        f"CREATE TABLE db.t (n INT, {columns}, b BOOLEAN, l ARRAY<INT>, text STRING)",
        f"INSERT INTO db.t SELECT n, {', '.join(picks)}, n % 3 = 0, [n], nullif(n % 900, 5) FROM range(3000) r(n)",
    ]
    queries = [f"SELECT {SUMMARY} FROM {{t}} t WHERE {condition(rng)}" for _ in range(150)]
    assert_same_without_the_sieve(bergy, script, queries)


@pytest.mark.parametrize("seed", range(2))
def test_joins(bergy, seed):
    rng = random.Random(seed)
    columns = ", ".join(f"{value} AS {name}" for name, value in KEYS.items())
    script = ["CREATE NAMESPACE db", f"CREATE TABLE db.t AS SELECT n, {columns} FROM range(8000) r(n)"]
    queries = []
    for form in JOINS * 2:
        a, b = rng.sample(list(KEYS), 2)
        keys = f"(SELECT n, {columns} FROM range({rng.choice([0, 1, 12, 60])}) r(n))"
        queries.append(f"SELECT {SUMMARY} FROM " + form.format(t="{t}", k=keys, a=a, b=b))
    assert_same_without_the_sieve(bergy, script, queries)


def test_a_join_that_runs_again_has_new_keys(bergy):
    [chain] = results(
        bergy,
        "CREATE NAMESPACE db",
        "CREATE TABLE db.t AS SELECT n, n + 1000 AS next FROM range(20000) r(n)",
        "WITH RECURSIVE c(n) AS (SELECT 0::BIGINT UNION SELECT next FROM db.t JOIN c USING (n)) SELECT count(*) FROM c",
    )
    assert chain == [(21,)]


@pytest.mark.parametrize("rows", ["SELECT n, max(next) AS next FROM db.t GROUP BY n", "FROM db.t"])
def test_no_round_of_a_recursion_scans_with_the_keys_of_the_last(bergy, rows):
    """It is a race between threads, which many short rounds bring out."""
    bergy.sql("CREATE NAMESPACE db; CREATE TABLE db.t AS SELECT n, n + 1 AS next FROM range(600) r(n)")
    chain = f"WITH RECURSIVE c(n) AS (SELECT 0::BIGINT UNION SELECT next FROM ({rows}) JOIN c USING (n))"
    assert bergy.rows("--threads", 4, "sql", "-c", f"{chain} SELECT count(*) AS n FROM c") == [{"n": 601}]


def test_scans_of_one_table_keep_their_own_filters(bergy):
    script = ["CREATE NAMESPACE db", "CREATE TABLE db.t AS SELECT n, n % 7 AS k FROM range(5000) r(n)"]
    bodies = [
        "SELECT count(*) FROM (FROM x WHERE n < 10 UNION ALL FROM x WHERE n > 4900)",
        "SELECT count(*) FROM x a JOIN x b USING (k) WHERE a.n < 10 AND b.n > 4900",
        "SELECT (SELECT sum(n) FROM x WHERE n < 10), (SELECT sum(n) FROM x WHERE n > 4900), (SELECT sum(n) FROM x)",
        "SELECT sum(c) FROM (SELECT n, count(*) OVER (PARTITION BY k) AS c FROM x WHERE n < 900) WHERE n < 20",
    ]
    queries = [
        f"WITH x AS {how} ({rows}) {body}"
        for how in ("", "MATERIALIZED", "NOT MATERIALIZED")
        for rows in ("FROM {t}", "SELECT n, max(k) AS k FROM {t} GROUP BY n")
        for body in bodies
    ]
    assert_same_without_the_sieve(bergy, script, queries, answers=4)
