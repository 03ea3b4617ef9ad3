import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.NoSuchElementException;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.CatalogHandlers;
import org.apache.iceberg.rest.RESTCatalogProperties.SnapshotMode;
import org.apache.iceberg.rest.requests.CommitTransactionRequestParser;
import org.apache.iceberg.rest.requests.UpdateTableRequestParser;
import org.apache.iceberg.rest.responses.LoadTableResponseParser;

/** Just the routes that DuckDB needs for demo.t. Prints its port, and serves until stdin closes. */
class Rest {
  static void serve(JdbcCatalog catalog) throws IOException {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    var server = HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0), 0);
    server.createContext("/", exchange -> {
      try {
        reply(exchange, 200, route(catalog, exchange));
      } catch (RuntimeException e) {
        e.printStackTrace();
        int code = e instanceof NoSuchElementException ? 404 : 400;
        reply(exchange, code, "{\"error\": {\"message\": \"see the log\", \"type\": \""
            + e.getClass().getSimpleName() + "\", \"code\": " + code + "}}");
      }
    });
    server.start();
    System.out.println(server.getAddress().getPort());
    System.in.readAllBytes();
  }

  static String route(JdbcCatalog catalog, HttpExchange exchange) throws IOException {
    String body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
    String path = exchange.getRequestURI().getPath();
    return switch (path) {
      case "/v1/config" -> "{\"defaults\": {}, \"overrides\": {}}";
      case "/v1/namespaces" -> "{\"namespaces\": [[\"demo\"]]}";
      case "/v1/namespaces/demo" -> "{\"namespace\": [\"demo\"], \"properties\": {}}";
      case "/v1/namespaces/demo/tables" -> "{\"identifiers\": [{\"namespace\": [\"demo\"], \"name\": \"t\"}]}";
      case "/v1/namespaces/demo/tables/t" -> LoadTableResponseParser.toJson(body.isEmpty()
          ? CatalogHandlers.loadTable(catalog, Tables.TABLE, SnapshotMode.ALL)
          : CatalogHandlers.updateTable(catalog, Tables.TABLE, UpdateTableRequestParser.fromJson(body)));
      case "/v1/transactions/commit" -> {
        CommitTransactionRequestParser.fromJson(body).tableChanges()
            .forEach(change -> CatalogHandlers.updateTable(catalog, Tables.TABLE, change));
        yield null;
      }
      default -> throw new NoSuchElementException(path);
    };
  }

  static void reply(HttpExchange exchange, int code, String json) throws IOException {
    if (json == null || exchange.getRequestMethod().equals("HEAD")) {
      exchange.sendResponseHeaders(code == 200 ? 204 : code, -1);
    } else {
      byte[] bytes = json.getBytes(StandardCharsets.UTF_8);
      exchange.getResponseHeaders().set("Content-Type", "application/json");
      exchange.sendResponseHeaders(code, bytes.length);
      exchange.getResponseBody().write(bytes);
    }
    exchange.close();
  }
}
