<project>
  <!-- Debezium's connector for PostgreSQL, as a plugin of Kafka Connect. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>bergy.test</groupId><artifactId>debezium</artifactId><version>0</version><packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>3.7.0.Final</version><classifier>plugin</classifier><type>tar.gz</type>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
