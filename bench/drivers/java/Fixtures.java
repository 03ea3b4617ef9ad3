import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.OverwriteFiles;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Schema;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.data.GenericFileWriterFactory;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.DateTimeUtil;

/** Builds the tables. After changing what one holds, raise VERSION in fixtures.py. */
class Fixtures {
  static void build(JdbcCatalog catalog, String name, int[] n) throws IOException {
    catalog.createNamespace(Namespace.of("demo"));
    switch (name) {
      case "empty" -> create(catalog, Tables.NARROW, false);
      case "history" -> history(create(catalog, Tables.NARROW, false), n[0], 1);
      case "churn" -> history(create(catalog, Tables.NARROW, false), n[0], 11);
      case "litter" -> litter(create(catalog, Tables.NARROW, true), n[0]);
      case "entries" -> entries(catalog, n[0], n[1]);
      case "wide", "mor" -> wide(create(catalog, Tables.WIDE, true), n[0], n[1], name.equals("mor"));
      default -> throw new IllegalArgumentException(name);
    }
  }

  static Table create(JdbcCatalog catalog, Schema schema, boolean partitioned) {
    var spec = partitioned
        ? PartitionSpec.builderFor(schema).identity("part").build() : PartitionSpec.unpartitioned();
    return catalog.createTable(Tables.TABLE, schema, spec, Map.of("format-version", "2",
        "write.parquet.compression-codec", "zstd", "write.parquet.compression-level", "3",
        "write.merge.mode", "merge-on-read", "write.update.mode", "merge-on-read",
        "write.delete.mode", "merge-on-read"));
  }

  static List<DataFile> writeBatches(Table table, int first, int count, int partitions) {
    return IntStream.range(first, first + count).parallel()
        .mapToObj(n -> Tables.writeBatch(table, n, n % partitions)).toList();
  }

  /**
   * Each commit adds filesEach files and removes all but one of the previous commit's. The last
   * only appends: Java's incremental cleanup keeps the files that a retained snapshot removed.
   */
  static void history(Table table, int snapshots, int filesEach) {
    String prune = TableProperties.METADATA_DELETE_AFTER_COMMIT_ENABLED; // saves disk while building
    table.updateProperties().set(prune, "true").commit();
    List<DataFile> doomed = List.of();
    for (int s = 0; s < snapshots; s++) {
      List<DataFile> added = writeBatches(table, s * filesEach, filesEach, 1);
      if (doomed.isEmpty() || s == snapshots - 1) {
        AppendFiles append = table.newAppend();
        added.forEach(append::appendFile);
        append.commit();
      } else {
        OverwriteFiles overwrite = table.newOverwrite();
        added.forEach(overwrite::addFile);
        doomed.forEach(overwrite::deleteFile);
        overwrite.commit();
      }
      doomed = added.subList(1, filesEach);
    }
    table.updateProperties().remove(prune).commit();
  }

  /** Live files in 20 commits over 50 partitions. fixtures.py adds the strays. */
  static void litter(Table table, int files) {
    for (int s = 0; s < 20; s++) {
      AppendFiles append = table.newAppend();
      writeBatches(table, s * files / 20, files / 20, 50).forEach(append::appendFile);
      append.commit();
    }
  }

  /** Metadata only. The c1 range, record count and size are mirrored by planned() in answers.py. */
  static void entries(JdbcCatalog catalog, int files, int manifests) throws IOException {
    Table table = create(catalog, Tables.schema("part int", "c1 long", "c2 long", "c3 long", "c4 int",
        "c5 int", "c6 double", "c7 double", "c8 timestamptz", "c9 string", "c10 string", "c11 string"), true);
    AppendFiles append = table.newFastAppend();
    IntStream.range(0, manifests).parallel().mapToObj(m -> {
      var random = new SplittableRandom(m);
      var writer = ManifestFiles.write(2, table.spec(),
          table.io().newOutputFile(table.location() + "/metadata/m" + m + ".avro"), null);
      try (writer) {
        int each = files / manifests;
        for (long i = m * each; i < (m + 1) * each; i++) writer.add(entry(table, m, i, files, random));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return writer.toManifestFile();
    }).toList().forEach(append::appendManifest);
    append.commit();
  }

  static DataFile entry(Table table, int part, long i, int files, SplittableRandom random) {
    long records = 100_000 + i % 1000;
    Map<Integer, Long> sizes = new HashMap<>(), values = new HashMap<>();
    Map<Integer, Long> nulls = new HashMap<>(), nans = new HashMap<>();
    Map<Integer, ByteBuffer> lower = new HashMap<>(), upper = new HashMap<>();
    for (Types.NestedField field : table.schema().columns()) {
      int id = field.fieldId();
      long low = id == 1 ? part : id == 2 ? i * 7919 % files * 1000 : random.nextInt(1 << 30);
      long high = id == 1 ? part : id == 2 ? low + 999 : low + random.nextInt(1 << 20);
      sizes.put(id, 100_000L + random.nextInt(100_000));
      values.put(id, records);
      nulls.put(id, id <= 2 ? 0L : random.nextInt(100));
      if (field.type().typeId() == Type.TypeID.DOUBLE) nans.put(id, 0L);
      lower.put(id, bound(field.type(), low));
      upper.put(id, bound(field.type(), high));
    }
    var name = new UUID(random.nextLong(), random.nextLong());
    return DataFiles.builder(table.spec()).withPartition(Tables.partition(table, part))
        .withPath(table.location() + "/data/part=" + part + "/" + name + ".parquet")
        .withFileSizeInBytes(records * 30).withSplitOffsets(List.of(4L))
        .withMetrics(new Metrics(records, sizes, values, nulls, nans, lower, upper)).build();
  }

  static ByteBuffer bound(Type type, long value) {
    Object typed = switch (type.typeId()) {
      case INTEGER -> (Object) (int) value;
      case DOUBLE -> (Object) (value / 100.0);
      case STRING -> "key-" + (10_000_000_000L + value);
      default -> (Object) value;
    };
    return Conversions.toByteBuffer(type, typed);
  }

  static void wide(Table table, int rows, int files, boolean withDeletes) throws IOException {
    int each = rows / files;
    List<DataFile> data = IntStream.range(0, files).parallel().mapToObj(f -> {
      var random = new SplittableRandom(f);
      return Tables.writeData(table, f % Tables.PARTITIONS, (long) f * each, each,
          id -> Tables.record(Tables.WIDE, id, f % Tables.PARTITIONS,
          DateTimeUtil.timestamptzFromMicros(1_767_225_600_000_000L + id * 1_000_000 + random.nextInt(1_000_000)),
          "category-" + random.nextInt(20), random.nextInt(100), random.nextInt(10_000_000) / 100.0,
          BigDecimal.valueOf(random.nextInt(100_000), 2),
          random.nextInt(10) == 0 ? null : "order note " + Long.toHexString(random.nextLong())));
    }).toList();
    AppendFiles append = table.newAppend();
    data.forEach(append::appendFile);
    append.commit();
    if (!withDeletes) return;

    // One position delete file per data file (Spark's default), one equality file per partition.
    Schema keySchema = table.schema().select("id");
    var factory = new GenericFileWriterFactory.Builder(table)
        .equalityFieldIds(new int[] {1}).equalityDeleteRowSchema(keySchema).build();
    RowDelta positions = table.newRowDelta(), equalities = table.newRowDelta();
    for (int part = 0; part < Tables.PARTITIONS; part++) {
      StructLike key = Tables.partition(table, part);
      var byKey = factory.newEqualityDeleteWriter(Tables.newFile(table, key), table.spec(), key);
      for (int f = part; f < files; f += Tables.PARTITIONS) {
        var byPosition = factory.newPositionDeleteWriter(Tables.newFile(table, key), table.spec(), key);
        for (int pos = 0; pos < each; pos++) {
          long id = (long) f * each + pos;
          long lot = id * id % 1_000_003 * 7919 % 1_000_003 % 100; // SURVIVES in answers.py
          if (lot < 5) byPosition.write(PositionDelete.<Record>create().set(data.get(f).location(), pos));
          if (lot == 5) byKey.write(Tables.record(keySchema, id));
        }
        byPosition.close();
        positions.addDeletes(byPosition.toDeleteFile());
      }
      byKey.close();
      equalities.addDeletes(byKey.toDeleteFile());
    }
    positions.commit();
    equalities.commit();
  }
}
