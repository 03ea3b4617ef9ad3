// Iceberg Java's side of the tests, for what Spark's SQL cannot write or read. Prints one line of JSON.
//   write WAREHOUSE        makes the tables below, and prints what Java reads from each at every snapshot
//   read WAREHOUSE TABLE   prints the rows of a table

import java.io.IOException;
import java.math.BigDecimal;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import java.util.stream.LongStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.deletes.BaseDVFileWriter;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.shaded.com.fasterxml.jackson.core.json.JsonWriteFeature;
import org.apache.iceberg.shaded.com.fasterxml.jackson.databind.json.JsonMapper;
import org.apache.iceberg.types.Types;

public class JavaTables {
  static final JdbcCatalog CATALOG = new JdbcCatalog();
  static final List<Fixture> FIXTURES = new ArrayList<>();

  /** Without its native library, Hadoop would start a chmod process for every file. */
  public static class PlainFileSystem extends RawLocalFileSystem {
    @Override
    public String getScheme() {
      return "file";
    }

    @Override
    public void setPermission(Path path, FsPermission permission) {}
  }

  public static void main(String[] args) throws IOException {
    // Hadoop looks for PlainFileSystem through this loader.
    Thread.currentThread().setContextClassLoader(JavaTables.class.getClassLoader());
    var hadoop = new Configuration();
    hadoop.set("fs.file.impl", PlainFileSystem.class.getName());
    CATALOG.setConf(hadoop);
    String uri = "jdbc:sqlite:" + args[1] + "/catalog.db";
    CATALOG.initialize("lake", Map.of("uri", uri, "warehouse", args[1], "jdbc.schema-version", "V1"));
    Object result = args[0].equals("write") ? writeAll() : read(CATALOG.loadTable(TableIdentifier.parse(args[2])));
    var json = JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
    System.out.println(json.writeValueAsString(result));
  }

  static Map<String, Object> writeAll() throws IOException {
    CATALOG.createNamespace(Namespace.of("db"));
    for (String format : List.of("parquet", "orc", "avro")) {
      for (String layout : List.of("flat", "partitioned")) {
        story("story_v2_" + layout, format, 2, 2);
        story("story_v3_" + layout, format, 3, 3);
        story("story_upgraded_" + layout, format, 2, 3);
      }
      sequenceZero(format);
      nullKeys(format);
      droppedKey(format);
      reach(format);
      rowGroups(format, 2);
      rowGroups(format, 3);
      newTypes(format);
      if (!format.equals("orc")) defaults(format);
    }
    for (String codec : List.of("uncompressed", "gzip", "snappy", "zstd")) {
      var t = new Fixture("codec_" + codec, "parquet", 2, "id int");
      t.set("write.manifest.compression-codec", codec);
      t.append(row(1), row(2));
    }
    var seen = new LinkedHashMap<String, Object>();
    for (Fixture t : FIXTURES) seen.put(t.name, t.snapshots);
    return seen;
  }

  /** Every kind of delete, with the schema, the spec and perhaps the format version changing in between. */
  static void story(String name, String format, int firstVersion, int lastVersion) throws IOException {
    var t = new Fixture(name + "_" + format, format, firstVersion,
        "id int", "region string", "price decimal(9,2)", "day date", "note string");
    if (name.endsWith("partitioned")) t.table.updateSpec().addField("region").commit();
    DataFile east = t.append(orders("east", 0, 10));
    DataFile west = t.append(orders("west", 10, 20));
    t.commit(t.deletePositions(t.table.newRowDelta(), east, 0, 9));
    t.commit(t.table.newRowDelta().addDeletes(t.equalityDeletes(west, List.of("id"), row(11), row(12), row(3))));

    t.set("format-version", String.valueOf(lastVersion));
    t.table.updateSchema().updateColumn("id", Types.LongType.get()).renameColumn("note", "remark")
        .addColumn("score", Types.DoubleType.get()).commit();
    DataFile late = t.append(row(20L, "east", price(20), day(20), "late", 0.5), row(21L, "east", null, null, "", null));
    t.commit(t.deletePositions(t.deletePositions(t.table.newRowDelta(), east, 4), west, 9));
    t.commit(t.table.newRowDelta()
        .addDeletes(t.equalityDeletes(east, List.of("price", "day"), row(price(5), day(5)), row(price(6), day(7))))
        .addDeletes(t.equalityDeletes(east, List.of("remark"), row("note 7"))));

    // An upsert. Its equality delete spares its own rows, so the repeated key needs a position delete.
    DataFile upserted = t.data(row(1L, "east", price(1), day(1), "first", 1.0),
        row(1L, "east", price(1), day(1), "second", 2.0));
    DeleteFile keys = t.equalityDeletes(upserted, List.of("id"), row(1L));
    t.commit(t.deletePositions(t.table.newRowDelta().addRows(upserted).addDeletes(keys), upserted, 0));

    t.table.updateSpec().addField(Expressions.bucket("id", 4)).commit();
    t.table.updateSchema().moveFirst("score").commit();
    DataFile bucketed = t.append(row(3.0, 2L, "east", price(2), day(2), "bucketed"));
    t.commit(t.table.newRowDelta().addDeletes(t.equalityDeletes(late, List.of("id"), row(2L), row(20L))));
    t.commit(t.deletePositions(t.table.newRowDelta(), bucketed, 0));
  }

  static void sequenceZero(String format) throws IOException {
    var t = new Fixture("sequence_zero_" + format, format, 1, "id int");
    DataFile old = t.append(row(1), row(2));
    t.set("format-version", "2");
    t.commit(t.table.newRowDelta().addDeletes(t.equalityDeletes(old, List.of("id"), row(1))));
    t.commit(t.table.rewriteManifests().clusterBy(file -> 0));
    t.append(row(3));
  }

  static void nullKeys(String format) throws IOException {
    Object[] nothing = {null};
    for (String fate : List.of("spared", "deleted")) {
      var t = new Fixture("null_key_" + fate + "_" + format, format, 2, "k int");
      DataFile file = t.append(nothing, row(0), row(7));
      Object[] key = fate.equals("spared") ? row(7) : nothing;
      t.commit(t.table.newRowDelta().addDeletes(t.equalityDeletes(file, List.of("k"), key)));
    }
    var t = new Fixture("added_key_" + format, format, 2, "id int");
    DataFile file = t.append(row(1));
    t.table.updateSchema().addColumn("k", Types.IntegerType.get()).commit();
    t.append(row(2, 0), row(3, 7));
    t.commit(t.table.newRowDelta().addDeletes(t.equalityDeletes(file, List.of("k"), row(0))));
    t.commit(t.table.newRowDelta().addDeletes(t.equalityDeletes(file, List.of("k"), nothing)));
  }

  /** Java's generic reader fails on the final state of this one, so it is not asked. */
  static void droppedKey(String format) throws IOException {
    var t = new Fixture("dropped_key_" + format, format, 2, "id int", "k string", "extra string");
    DataFile file = t.append(row(1, "a", "x"), row(2, "b", "y"));
    DeleteFile deletes = t.equalityDeletes(file, List.of("k"), List.of("k", "extra"), row("a", "y"));
    t.commit(t.table.newRowDelta().addDeletes(deletes));
    t.table.updateSchema().deleteColumn("k").commit();
  }

  static void reach(String format) throws IOException {
    var t = new Fixture("reach_" + format, format, 2, "k int", "p int", "q int", "note string");
    t.table.updateSpec().addField("p").commit();
    DataFile first = t.append(row(9, 0, 0, "old"));
    t.append(row(9, 1, 0, "other partition"));
    t.commit(t.table.newRowDelta().addRows(t.data(row(9, 0, 0, "same commit")))
        .addDeletes(t.equalityDeletes(first, List.of("k"), row(9))));
    t.table.updateSpec().removeField("p").addField("q").commit();
    t.append(row(9, 0, 0, "other spec"));
    t.commit(t.table.newRowDelta().addDeletes(t.equalityDeletes(first, List.of("k"), row(9))));
  }

  static void rowGroups(String format, int version) throws IOException {
    var t = new Fixture("row_groups_v" + version + "_" + format, format, version, "id long");
    // The writer looks at the size every 100 rows.
    t.set("write.parquet.row-group-size-bytes", "1");
    DataFile file = t.append(LongStream.range(0, 300).mapToObj(id -> row(id)).toArray(Object[][]::new));
    if (format.equals("parquet") && file.splitOffsets().size() != 3) throw new AssertionError("not 3 row groups");
    t.commit(t.deletePositions(t.table.newRowDelta(), file, 5, 250));
  }

  static void newTypes(String format) throws IOException {
    var late = LocalDateTime.parse("2024-02-29T23:59:59.123456789");
    var early = LocalDateTime.parse("1969-12-31T23:59:58.000000001");
    new Fixture("nanos_" + format, format, 3, "id int", "ts timestamp_ns")
        .append(row(1, late), row(2, early), row(3, null));
    new Fixture("nanos_zoned_" + format, format, 3, "id int", "ts timestamptz_ns")
        .append(row(1, late.atOffset(ZoneOffset.UTC)), row(2, early.atOffset(ZoneOffset.UTC)), row(3, null));
    new Fixture("unknown_" + format, format, 3, "id int", "nothing unknown", "name string")
        .append(row(1, null, "a"), row(2, null, null));
  }

  /** Old rows take a column's initial default; a null that was written stays null. */
  static void defaults(String format) throws IOException {
    var t = new Fixture("defaults_" + format, format, 3, "id int");
    t.append(row(1));
    t.table.updateSchema()
        .addRequiredColumn("n", Types.LongType.get(), Expressions.lit(42L))
        .addColumn("name", Types.StringType.get(), Expressions.lit("none"))
        .addColumn("price", Types.DecimalType.of(9, 2), Expressions.lit(new BigDecimal("-1.28")))
        .addColumn("flag", Types.BooleanType.get(), Expressions.lit(true))
        .commit();
    t.table.updateSchema().updateColumnDefault("name", Expressions.lit("only for writers")).commit();
    t.append(row(2, 7L, null, null, null));
  }

  static Object[] row(Object... values) {
    return values;
  }

  static Object[][] orders(String region, int from, int to) {
    var rows = new Object[to - from][];
    Arrays.setAll(rows, i -> row(from + i, region, price(from + i), day(from + i), "note " + (from + i)));
    return rows;
  }

  static BigDecimal price(int id) {
    return BigDecimal.valueOf(id * 125L - 1000, 2);
  }

  static LocalDate day(int id) {
    return LocalDate.ofEpochDay(id - 10);
  }

  static List<Object> read(Table table) throws IOException {
    var rows = new ArrayList<Object>();
    try (var records = IcebergGenerics.read(table).build()) {
      for (Record record : records) {
        var row = new LinkedHashMap<String, Object>();
        for (var column : table.schema().columns()) row.put(column.name(), plain(record.getField(column.name())));
        rows.add(row);
      }
    }
    return rows;
  }

  /** Spells a value as `bergy --format json` does. */
  static Object plain(Object value) {
    if (value instanceof LocalDate date) return date.toString();
    if (value instanceof LocalTime time) return DateTimeFormatter.ISO_LOCAL_TIME.format(time);
    if (value instanceof LocalDateTime time) return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
    if (value instanceof OffsetDateTime time) return DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(time);
    return value;
  }

  /** A table being written, and what Java read from it after each commit. */
  static class Fixture {
    final String name;
    final Table table;
    final OutputFileFactory files;
    final Map<Long, List<Object>> snapshots = new LinkedHashMap<>();
    final Map<String, SortedSet<Long>> deletedPositions = new HashMap<>();
    final Map<String, DeleteFile> vectors = new HashMap<>();

    Fixture(String name, String format, int version, String... columns) {
      var fields = new ArrayList<Types.NestedField>();
      for (String column : columns) {
        String[] words = column.split(" ");
        fields.add(Types.NestedField.optional(fields.size() + 1, words[0], Types.fromTypeName(words[1])));
      }
      this.name = name;
      table = CATALOG.buildTable(TableIdentifier.of("db", name), new Schema(fields))
          .withProperty("format-version", String.valueOf(version)).withProperty("write.format.default", format)
          .create();
      files = OutputFileFactory.builderFor(table, 0, 0).build();
      FIXTURES.add(this);
    }

    void set(String key, String value) {
      table.updateProperties().set(key, value).commit();
    }

    void commit(PendingUpdate<?> update) throws IOException {
      update.commit();
      snapshots.put(table.currentSnapshot().snapshotId(), read(table));
    }

    DataFile append(Object[]... rows) throws IOException {
      DataFile file = data(rows);
      commit(table.newAppend().appendFile(file));
      return file;
    }

    /** Writes rows that are all of one partition. */
    DataFile data(Object[]... rows) throws IOException {
      var partition = new PartitionKey(table.spec(), table.schema());
      partition.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(record(table.schema(), rows[0])));
      var writer = new GenericFileWriterFactory.Builder(table).build()
          .newDataWriter(files.newOutputFile(), table.spec(), table.spec().isPartitioned() ? partition : null);
      try (writer) {
        for (Object[] row : rows) writer.write(record(table.schema(), row));
      }
      return writer.toDataFile();
    }

    DeleteFile equalityDeletes(DataFile neighbour, List<String> keys, Object[]... rows) throws IOException {
      return equalityDeletes(neighbour, keys, keys, rows);
    }

    /** Writes the deletes into the spec and partition of `neighbour`. */
    DeleteFile equalityDeletes(DataFile neighbour, List<String> keys, List<String> columns, Object[]... rows)
        throws IOException {
      Schema schema = table.schema().select(columns);
      int[] ids = keys.stream().mapToInt(key -> schema.findField(key).fieldId()).toArray();
      var writer = new GenericFileWriterFactory.Builder(table).equalityFieldIds(ids).equalityDeleteRowSchema(schema)
          .build().newEqualityDeleteWriter(files.newOutputFile(), spec(neighbour), neighbour.partition());
      try (writer) {
        for (Object[] row : rows) writer.write(record(schema, row));
      }
      return writer.toDeleteFile();
    }

    /** Adds a position delete file, or in version 3 a vector that takes over all earlier deletes of the file. */
    RowDelta deletePositions(RowDelta delta, DataFile file, long... positions) throws IOException {
      var all = deletedPositions.computeIfAbsent(file.location(), path -> new TreeSet<>());
      for (long position : positions) all.add(position);
      DeleteFile written;
      if (TableUtil.formatVersion(table) < 3) {
        var writer = new GenericFileWriterFactory.Builder(table).build()
            .newPositionDeleteWriter(files.newOutputFile(), spec(file), file.partition());
        try (writer) {
          for (long position : positions) writer.write(PositionDelete.<Record>create().set(file.location(), position));
        }
        written = writer.toDeleteFile();
      } else {
        var puffin = OutputFileFactory.builderFor(table, 0, 0).format(FileFormat.PUFFIN).build();
        var writer = new BaseDVFileWriter(puffin, path -> null);
        try (writer) {
          for (long position : all) writer.delete(file.location(), position, spec(file), file.partition());
        }
        written = writer.result().deleteFiles().get(0);
        DeleteFile replaced = vectors.put(file.location(), written);
        if (replaced != null) delta.removeDeletes(replaced);
      }
      return delta.addDeletes(written).validateFromSnapshot(table.currentSnapshot().snapshotId());
    }

    PartitionSpec spec(DataFile file) {
      return table.specs().get(file.specId());
    }

    static Record record(Schema schema, Object[] values) {
      Record record = GenericRecord.create(schema);
      for (int i = 0; i < values.length; i++) record.set(i, values[i]);
      return record;
    }
  }
}
