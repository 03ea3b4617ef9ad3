import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.iceberg.jdbc.JdbcCatalog;

/**
 * The JVM's side of the benchmark. Usage: Speed MODE WAREHOUSE ARGS...
 *
 * <pre>
 * fixture NAME N...   builds the table lake.demo.t
 * java OP ARG         one operation through Iceberg's core API
 * spark FILE          the statements in FILE, one on each line
 * serve               a loopback REST front for the catalog, since DuckDB writes only through REST
 * </pre>
 *
 * "java" and "spark" print "RESULT json", and do it all again for each line on stdin: the warm runs.
 */
public class Speed {
  public static void main(String[] args) {
    try {
      String warehouse = args[1];
      switch (args[0]) {
        case "fixture" -> Fixtures.build(Tables.open(warehouse), args[2],
            Arrays.stream(args).skip(3).mapToInt(Integer::parseInt).toArray());
        case "java" -> {
          JdbcCatalog catalog = Tables.open(warehouse);
          long arg = Long.parseLong(args[3]);
          measure(() -> Core.run(catalog.loadTable(Tables.TABLE), args[2], arg));
        }
        case "spark" -> Spark.run(warehouse, Files.readAllLines(Path.of(args[2])));
        case "serve" -> Rest.serve(Tables.open(warehouse));
        default -> throw new IllegalArgumentException(args[0]);
      }
    } catch (Throwable e) {
      e.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  static void measure(Callable<List<List<Object>>> operation) throws Exception {
    var stdin = new BufferedReader(new InputStreamReader(System.in));
    do {
      long start = System.nanoTime();
      List<List<Object>> rows = operation.call();
      double seconds = (System.nanoTime() - start) / 1e9;
      var quoted = rows.stream().map(r -> r.stream().map(v -> "\"" + v + "\"").toList()).toList();
      System.out.println("RESULT {\"seconds\": " + seconds + ", \"rows\": " + quoted + "}");
    } while (stdin.readLine() != null);
  }
}
