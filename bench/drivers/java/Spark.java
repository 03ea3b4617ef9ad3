import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;

/** The operations, as Spark SQL. */
class Spark {
  static void run(String warehouse, List<String> statements) throws Exception {
    var builder = SparkSession.builder().master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.hadoop.fs.file.impl", Tables.LocalFs.class.getName())
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.join.preferSortMergeJoin", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.extensions", "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
        .config("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
        .config("spark.sql.catalog.lake.type", "jdbc")
        .config("spark.sql.catalog.lake.cache-enabled", "false");
    Tables.catalogProperties(warehouse).forEach((k, v) -> builder.config("spark.sql.catalog.lake." + k, v));
    SparkSession spark = builder.getOrCreate();
    spark.sessionState().catalogManager().catalog("lake");
    Speed.measure(() -> {
      var result = new ArrayList<List<Object>>();
      for (String sql : statements) {
        for (var row : spark.sql(sql).collectAsList()) {
          result.add(IntStream.range(0, row.size()).mapToObj(row::get).toList());
        }
      }
      return result;
    });
  }
}
