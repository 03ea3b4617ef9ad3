// iceberg-go's side of the benchmark. Usage: driver WAREHOUSE OP ARG. Prints "RESULT <json>".
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/compaction"
	_ "github.com/mattn/go-sqlite3"
	"golang.org/x/sync/errgroup"
)

var ctx = context.Background()
var workers = table.WithMaxConcurrency(must(strconv.Atoi(os.Getenv("LAKE_WORKERS"))))

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// properties adds the KEY=VALUE words of LAKE_PROPERTIES, for tables on S3.
func properties(warehouse string) iceberg.Properties {
	all := iceberg.Properties{"warehouse": warehouse}
	for _, word := range strings.Fields(os.Getenv("LAKE_PROPERTIES")) {
		key, value, _ := strings.Cut(word, "=")
		all[key] = value
	}
	return all
}

func main() {
	warehouse, op, arg := os.Args[1], os.Args[2], must(strconv.ParseInt(os.Args[3], 10, 64))
	db := must(sql.Open("sqlite3", warehouse+"/catalog.db"))
	catalog := must(sqlcatalog.NewCatalog("lake", db, sqlcatalog.SQLite, properties(warehouse)))

	start := time.Now()
	tbl := must(catalog.LoadTable(ctx, table.Identifier{"demo", "t"}))
	rows := [][]any{}
	switch op {
	case "rollback":
		tx := tbl.NewTransaction()
		check(tx.RollbackToSnapshot(arg))
		must(tx.Commit(ctx))
	case "plan":
		rows = plan(tbl.Scan(workers))
	case "plan-filter":
		rows = plan(tbl.Scan(workers, table.WithRowFilter(iceberg.LessThan(iceberg.Reference("c1"), arg))))
	case "commit":
		appendBatches(tbl, arg)
	case "expire":
		tx := tbl.NewTransaction()
		check(tx.ExpireSnapshots(table.WithOlderThan(time.Millisecond), table.WithRetainLast(1)))
		must(tx.Commit(ctx))
	case "orphans":
		must(tbl.DeleteOrphanFiles(ctx, table.WithFilesOlderThan(72*time.Hour)))
	case "compact":
		compact(tbl)
	case "scan":
		rows = aggregate(tbl)
	default:
		log.Fatal("unknown operation ", op)
	}
	seconds := time.Since(start).Seconds()
	fmt.Printf("RESULT %s\n", must(json.Marshal(map[string]any{"seconds": seconds, "rows": rows})))
}

func plan(scan *table.Scan) [][]any {
	var deletes, records, bytes int64
	tasks := must(scan.PlanFiles(ctx))
	for _, task := range tasks {
		deletes += int64(len(task.DeleteFiles) + len(task.EqualityDeleteFiles))
		records += task.File.Count()
		bytes += task.File.FileSizeBytes()
	}
	return [][]any{{len(tasks), deletes, records, bytes}}
}

// appendBatches commits the same rows as narrow_batch() in tables.py.
func appendBatches(tbl *table.Table, commits int64) {
	schema := must(table.SchemaToArrowSchema(tbl.Schema(), nil, true, false))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for n := range commits {
		for id := n * 10; id < n*10+10; id++ {
			builder.Field(0).(*array.Int64Builder).Append(id)
			builder.Field(1).(*array.Int32Builder).Append(0)
			builder.Field(2).(*array.StringBuilder).Append(fmt.Sprint("row-", id))
			builder.Field(3).(*array.Float64Builder).Append(float64(id) / 4)
		}
		reader := must(array.NewRecordReader(schema, []arrow.RecordBatch{builder.NewRecordBatch()}))
		tbl = must(tbl.Append(ctx, reader, nil))
	}
}

// compact runs the groups in parallel: RewriteDataFiles, which the CLI calls, takes one at a time.
func compact(tbl *table.Table) {
	groups := must(compaction.Analyze(ctx, tbl, compaction.DefaultConfig())).Groups
	results := make([]table.CompactionGroupResult, len(groups))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, g := range groups {
		workers.Go(func() (err error) {
			results[i], err = table.ExecuteCompactionGroup(ctx, tbl, table.CompactionTaskGroup{
				PartitionKey: g.PartitionKey, Tasks: g.Tasks, TotalSizeBytes: g.TotalSizeBytes,
			})
			return err
		})
	}
	check(workers.Wait())
	tx := tbl.NewTransaction()
	rewrite := tx.NewRewrite(nil)
	for _, result := range results {
		rewrite.ApplyResult(result)
	}
	check(rewrite.Commit(ctx))
	must(tx.Commit(ctx))
}

func aggregate(tbl *table.Table) [][]any {
	type sums struct {
		count, qty int64
		amount     float64
	}
	groups := map[string]*sums{}
	_, batches, err := tbl.Scan(workers, table.WithSelectedFields("category", "qty", "amount")).ToArrowRecords(ctx)
	check(err)
	for batch, err := range batches {
		check(err)
		category := batch.Column(0).(*array.String)
		qty := batch.Column(1).(*array.Int32).Int32Values()
		amount := batch.Column(2).(*array.Float64).Float64Values()
		for i := range qty {
			group := groups[category.Value(i)]
			if group == nil {
				group = &sums{}
				groups[strings.Clone(category.Value(i))] = group
			}
			group.count++
			group.qty += int64(qty[i])
			group.amount += amount[i]
		}
		batch.Release()
	}
	var rows [][]any
	for category, g := range groups {
		rows = append(rows, []any{category, g.count, g.qty, g.amount})
	}
	return rows
}
