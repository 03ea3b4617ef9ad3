import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongFunction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.PartitionData;
import org.apache.iceberg.Schema;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericFileWriterFactory;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.encryption.EncryptedOutputFile;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.types.Types;

/** The catalog, the schemas, and the writing of data files. */
class Tables {
  static final TableIdentifier TABLE = TableIdentifier.of("demo", "t");
  static final int PARTITIONS = 5;
  static final Schema NARROW = schema("id long", "part int", "name string", "amount double");
  static final Schema WIDE =
      schema("id long", "part int", "ts timestamptz", "category string", "qty int",
          "amount double", "price decimal(12,2)", "note string");

  /** Stock Hadoop writes a .crc per file and, lacking its native library, forks chmod per file. */
  public static class LocalFs extends RawLocalFileSystem {
    @Override
    public String getScheme() {
      return "file";
    }

    @Override
    public void setPermission(org.apache.hadoop.fs.Path path, FsPermission permission) {}
  }

  /** LAKE_PROPERTIES adds KEY=VALUE words, for tables on S3. */
  static Map<String, String> catalogProperties(String warehouse) {
    var properties = new HashMap<>(Map.of("uri", "jdbc:sqlite:" + warehouse + "/catalog.db",
        "warehouse", warehouse, "jdbc.schema-version", "V1"));
    for (String word : System.getenv().getOrDefault("LAKE_PROPERTIES", "").split(" ")) {
      String[] pair = word.split("=", 2);
      if (pair.length == 2) properties.put(pair[0], pair[1]);
    }
    if (properties.containsKey("s3.endpoint")) properties.put("io-impl", "org.apache.iceberg.aws.s3.S3FileIO");
    return properties;
  }

  static JdbcCatalog open(String warehouse) {
    var conf = new Configuration();
    conf.set("fs.file.impl", LocalFs.class.getName());
    var catalog = new JdbcCatalog();
    catalog.setConf(conf);
    catalog.initialize("lake", catalogProperties(warehouse));
    return catalog;
  }

  static Schema schema(String... columns) {
    var fields = new ArrayList<Types.NestedField>();
    for (String column : columns) {
      String[] words = column.split(" ");
      fields.add(Types.NestedField.optional(fields.size() + 1, words[0], Types.fromTypeName(words[1])));
    }
    return new Schema(fields);
  }

  static Record record(Schema schema, Object... values) {
    Record record = GenericRecord.create(schema);
    for (int i = 0; i < values.length; i++) record.set(i, values[i]);
    return record;
  }

  static StructLike partition(Table table, int part) {
    if (table.spec().isUnpartitioned()) return null;
    var key = new PartitionData(table.spec().partitionType());
    key.set(0, part);
    return key;
  }

  static EncryptedOutputFile newFile(Table table, StructLike partition) {
    var files = OutputFileFactory.builderFor(table, 0, 0).format(FileFormat.PARQUET).build();
    return partition == null ? files.newOutputFile() : files.newOutputFile(table.spec(), partition);
  }

  static DataFile writeData(Table table, int part, long firstId, int rows, LongFunction<Record> row) {
    StructLike key = partition(table, part);
    var writer = new GenericFileWriterFactory.Builder(table).build()
        .newDataWriter(newFile(table, key), table.spec(), key);
    try (writer) {
      for (long id = firstId; id < firstId + rows; id++) writer.write(row.apply(id));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return writer.toDataFile();
  }

  /** Batch number n of a NARROW table: ten rows, the same as narrow_batch() in tables.py. */
  static DataFile writeBatch(Table table, long n, int part) {
    return writeData(table, part, n * 10, 10, id -> record(NARROW, id, part, "row-" + id, id / 4.0));
  }
}
