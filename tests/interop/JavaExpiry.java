// JavaExpiry WAREHOUSE TABLE...   expires all but the newest snapshot of each table, with the library's own clean-up,
// and prints the version of Iceberg as JSON. It uses only what old versions have too.

import java.util.Arrays;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.IcebergBuild;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.jdbc.JdbcCatalog;

public class JavaExpiry {
  public static void main(String[] args) {
    var catalog = new JdbcCatalog();
    catalog.setConf(new Configuration());
    String uri = "jdbc:sqlite:" + args[0] + "/catalog.db";
    catalog.initialize("lake", Map.of("uri", uri, "warehouse", args[0], "jdbc.schema-version", "V1"));
    for (String name : Arrays.copyOfRange(args, 1, args.length)) {
      catalog.loadTable(TableIdentifier.parse(name)).expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
    }
    System.out.println('"' + IcebergBuild.version() + '"');
    System.exit(0);
  }
}
