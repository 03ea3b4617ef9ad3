import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.util.ThreadPools;

/** The operations, through Iceberg's core API. */
class Core {
  static List<List<Object>> run(Table table, String op, long arg) throws IOException {
    switch (op) {
      case "rollback" -> table.manageSnapshots().rollbackTo(arg).commit();
      case "commit" -> {
        for (int n = 0; n < arg; n++) table.newFastAppend().appendFile(Tables.writeBatch(table, n, 0)).commit();
      }
      case "expire" -> table.expireSnapshots().expireOlderThan(System.currentTimeMillis())
          .retainLast(1).executeDeleteWith(ThreadPools.getDeleteWorkerPool()).commit();
      case "plan" -> { return plan(table.newScan()); }
      case "plan-filter" -> { return plan(table.newScan().filter(Expressions.lessThan("c1", arg))); }
      case "scan" -> { return aggregate(table); }
      default -> throw new IllegalArgumentException(op);
    }
    return List.of();
  }

  static List<List<Object>> plan(TableScan scan) throws IOException {
    long files = 0, deletes = 0, records = 0, bytes = 0;
    try (var tasks = scan.planFiles()) {
      for (FileScanTask task : tasks) {
        files++;
        deletes += task.deletes().size();
        records += task.file().recordCount();
        bytes += task.file().fileSizeInBytes();
      }
    }
    return List.of(List.of(files, deletes, records, bytes));
  }

  /** The generic reader is single-threaded, so partitions are read in parallel. */
  static List<List<Object>> aggregate(Table table) {
    Map<String, double[]> total = new ConcurrentHashMap<>();
    IntStream.range(0, Tables.PARTITIONS).parallel().forEach(part -> {
      Map<String, double[]> groups = new HashMap<>();
      try (var rows = IcebergGenerics.read(table).where(Expressions.equal("part", part))
          .select("category", "qty", "amount").reuseContainers().build()) {
        for (Record row : rows) {
          double[] sums = groups.computeIfAbsent((String) row.getField("category"), k -> new double[3]);
          sums[0]++;
          sums[1] += (Integer) row.getField("qty");
          sums[2] += (Double) row.getField("amount");
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      groups.forEach((category, sums) -> total.merge(category, sums,
          (a, b) -> new double[] {a[0] + b[0], a[1] + b[1], a[2] + b[2]}));
    });
    var result = new ArrayList<List<Object>>();
    total.forEach((category, s) -> result.add(List.of(category, s[0], s[1], s[2])));
    return result;
  }
}
