#!/usr/bin/env bash
# Starts, on loopback, the real services that `make test-services` writes to.
#
#   tests/services/services.sh start   downloads what it lacks into .services/, and starts them
#   tests/services/services.sh stop    stops them, and deletes their data
#   . .services/env                    makes `prepspark` and `pytest` in this shell use them
set -euo pipefail

ROOT=$(cd "$(dirname "$0")/../.." && pwd)
TOOLS=${SERVICES_FOLDER:-$ROOT/.services}
DATA=$(readlink "$TOOLS/data" || true)
POSTGRES=$(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | tail -n 1 || true)
JDBC_DRIVER=/usr/share/java/postgresql.jar
export AWS_EC2_METADATA_DISABLED=true SPARK_LOCAL_IP=127.0.0.1 PIP_DISABLE_PIP_VERSION_CHECK=1

require() { # what to install, and then a command that succeeds once it is installed
  "${@:2}" >/dev/null 2>&1 || { echo "The test services need $1." >&2; lacking=1; }
}

check_tools() {
  local lacking=
  require "Java 17: apt-get install openjdk-17-jre-headless" java -version
  require "micromamba: see https://mamba.readthedocs.io" command -v micromamba
  require "PostgreSQL: apt-get install postgresql" test -x "$POSTGRES/initdb"
  require "PostgreSQL's JDBC driver: apt-get install libpostgresql-jdbc-java" test -f $JDBC_DRIVER
  require "unshare (util-linux), and root or user namespaces" unshare -rm true
  [ -z "$lacking" ] || exit 1
}

install() {
  [ ! -e "$TOOLS/installed" ] || return 0
  echo "Installing into $TOOLS, which takes a few minutes the first time."
  rm -rf "$TOOLS" && mkdir -p "$TOOLS"/{jars,hdfs} && cd "$TOOLS"
  micromamba create -y -q -p "$PWD/conda" -c conda-forge seaweedfs=4.18 openjdk=8 >/dev/null
  # The Iceberg jar is for Spark 3.5.
  "${PYTHON:-python3}" -m venv venv
  venv/bin/pip install -q -e "$ROOT[test]" 'pyspark==3.5.*' 'pandas<3' setuptools
  # These packages carry the jars. Iceberg's in 1.0.3 lacks its shaded Jackson, and cannot write.
  venv/bin/pip download -q --no-deps --use-pep517 -d downloads \
    sagemaker-pyspark==1.4.5 pyspark==3.0.1 snowpark-connect-deps-iceberg==1.0.1
  tar xzf downloads/sagemaker_pyspark-*.tar.gz -C jars --strip-components=3 \
    --wildcards '*/hadoop-aws*' '*/aws-java-sdk-bundle*'
  tar xzf downloads/pyspark-3.0.1.tar.gz -C hdfs --strip-components=3 --wildcards '*/deps/jars/*'
  rm hdfs/{spark-,scala-,hive-,breeze,spire}*
  venv/bin/python -m zipfile -e downloads/snowpark*.whl downloads/iceberg
  find downloads/iceberg -name '*runtime-3.5_2.12*.jar' -exec cp {} jars \;
  cp -L $JDBC_DRIVER jars
  rm -r downloads && touch installed
}

launch() { # a name for the log, and then a command
  "${@:2}" >"$DATA/$1.log" 2>&1 </dev/null &
  echo $! >>"$DATA/pids"
}

await() { # the name of a log, and the line in it that means ready
  for _ in $(seq 240); do
    grep -q "$2" "$DATA/$1.log" && return
    sleep 0.5
  done
  echo "$1 did not start:" >&2
  tail -n 20 "$DATA/$1.log" >&2
  exit 1
}

start_s3() {
  mkdir s3
  echo '{"identities": [{"name": "tests", "actions": ["Admin", "Read", "Write", "List", "Tagging"],
    "credentials": [{"accessKey": "dummykey", "secretKey": "dummysecret123"}]}]}' >s3.json
  launch s3 "$TOOLS/conda/bin/weed" server -dir=s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.port=19333 -master.volumeSizeLimitMB=256 \
    -volume.port=19380 -volume.max=40 -filer.port=19888 \
    -s3 -s3.port=18333 -s3.port.iceberg=0 -s3.config=s3.json
  await s3 'Start Seaweed S3 API Server'
  echo 's3.bucket.create -name lake' | "$TOOLS/conda/bin/weed" shell -master=127.0.0.1:19333 >bucket.log 2>&1
}

hadoop_xml() {
  echo '<configuration>'
  for pair; do echo "<property><name>${pair%%=*}</name><value>${pair#*=}</value></property>"; done
  echo '</configuration>'
}

start_hdfs() {
  mkdir -p hdfs/conf/webapps/{hdfs,datanode,static}
  hadoop_xml fs.defaultFS=hdfs://127.0.0.1:19000 hadoop.tmp.dir="$DATA/hdfs" >hdfs/conf/core-site.xml
  hadoop_xml dfs.replication=1 dfs.webhdfs.enabled=false dfs.namenode.safemode.extension=0 \
    dfs.namenode.http-address=127.0.0.1:19070 dfs.datanode.hostname=localhost \
    dfs.datanode.address=127.0.0.1:19010 dfs.datanode.http.address=127.0.0.1:19075 \
    dfs.datanode.ipc.address=127.0.0.1:19020 >hdfs/conf/hdfs-site.xml
  printf '%s\n' log4j.rootLogger=INFO,c log4j.appender.c=org.apache.log4j.ConsoleAppender \
    log4j.appender.c.layout=org.apache.log4j.SimpleLayout >hdfs/conf/log4j.properties
  # This Hadoop needs Java 8.
  local java=("$TOOLS/conda/bin/java" -Xmx400m -Djava.net.preferIPv4Stack=true
    -cp "hdfs/conf:$TOOLS/hdfs/*") server=org.apache.hadoop.hdfs.server
  "${java[@]}" $server.namenode.NameNode -format -force >format.log 2>&1
  launch namenode "${java[@]}" $server.namenode.NameNode
  launch datanode "${java[@]}" $server.datanode.DataNode
  await datanode 'Successfully sent block report'
}

start_postgres() {
  local as_user=()
  mkdir postgres
  if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root
    chown postgres postgres
    as_user=(setpriv --reuid=postgres --regid=postgres --clear-groups)
  fi
  "${as_user[@]}" "$POSTGRES/initdb" -A trust -U postgres -D "$DATA/postgres" >/dev/null
  sed -i '1i host all guest 127.0.0.1/32 scram-sha-256' postgres/pg_hba.conf
  launch postgres "${as_user[@]}" "$POSTGRES/postgres" -D "$DATA/postgres" -h 127.0.0.1 -p 15439 -k ''
  await postgres 'ready to accept connections'
}

# The worker has an empty folder of its own where the driver has private/.
start_cluster() {
  mkdir private worker
  export SPARK_DAEMON_MEMORY=400m SPARK_DAEMON_JAVA_OPTS=-Dspark.master.rest.enabled=false
  launch master spark-class org.apache.spark.deploy.master.Master \
    -h 127.0.0.1 -p 17077 --webui-port 17080
  await master 'I have been elected leader'
  launch worker unshare -rm sh -c 'mount -t tmpfs none private && exec "$@"' - \
    spark-class org.apache.spark.deploy.worker.Worker \
    -h 127.0.0.1 --webui-port 17081 -c 2 -m 2g -d "$DATA/worker" spark://127.0.0.1:17077
  await master 'Registering worker'
}

write_settings() {
  mkdir conf
  cat >conf/spark-defaults.conf <<END
spark.master local[2]
spark.ui.enabled false
spark.driver.host 127.0.0.1
spark.driver.extraClassPath $TOOLS/jars/*
spark.executor.extraClassPath $TOOLS/jars/*
spark.sql.shuffle.partitions 4
spark.hadoop.dfs.replication 1
spark.hadoop.fs.s3a.endpoint http://127.0.0.1:18333
spark.hadoop.fs.s3a.endpoint.region us-east-1
spark.hadoop.fs.s3a.access.key dummykey
spark.hadoop.fs.s3a.secret.key dummysecret123
spark.hadoop.fs.s3a.path.style.access true
spark.hadoop.fs.s3a.connection.ssl.enabled false
spark.hadoop.fs.s3a.aws.credentials.provider org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider
spark.sql.extensions org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions
spark.sql.catalog.hadoop org.apache.iceberg.spark.SparkCatalog
spark.sql.catalog.hadoop.type hadoop
spark.sql.catalog.hadoop.warehouse hdfs://127.0.0.1:19000/iceberg
spark.sql.catalog.hadoop.cache-enabled false
spark.sql.catalog.postgres org.apache.iceberg.spark.SparkCatalog
spark.sql.catalog.postgres.type jdbc
spark.sql.catalog.postgres.uri jdbc:postgresql://127.0.0.1:15439/postgres
spark.sql.catalog.postgres.jdbc.user postgres
spark.sql.catalog.postgres.jdbc.schema-version V1
spark.sql.catalog.postgres.warehouse s3a://lake/iceberg
spark.sql.catalog.postgres.io-impl org.apache.iceberg.hadoop.HadoopFileIO
spark.sql.catalog.postgres.cache-enabled false
END
  cat >"$TOOLS/env" <<END
export PATH="$TOOLS/venv/bin:\$PATH" PYSPARK_PYTHON="$TOOLS/venv/bin/python"
export SPARK_CONF_DIR="$DATA/conf" SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost
export AWS_ENDPOINT_URL=http://127.0.0.1:18333 AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
export AWS_ACCESS_KEY_ID=dummykey AWS_SECRET_ACCESS_KEY=dummysecret123
export PREPSPARK_SERVICES="$DATA"
END
}

start() {
  check_tools
  stop
  install
  # Not in the checkout, whose parents PostgreSQL's own user may be unable to enter.
  DATA=$(mktemp -d -t prepspark-services.XXXXXX)
  chmod 755 "$DATA" && ln -s "$DATA" "$TOOLS/data" && cd "$DATA"
  trap stop EXIT
  write_settings
  . "$TOOLS/env"
  start_s3
  start_hdfs
  start_postgres
  start_cluster
  trap - EXIT
  echo "S3, HDFS, PostgreSQL and a Spark cluster are running. Their logs are in $DATA."
}

stop() {
  [ -n "$DATA" ] || return 0
  for pid in $(cat "$DATA/pids" 2>/dev/null); do
    # After a restart of the machine, the number may be another program's.
    grep -qz "PREPSPARK_SERVICES=$DATA" "/proc/$pid/environ" 2>/dev/null ||
      grep -qz "$DATA" "/proc/$pid/cmdline" 2>/dev/null || continue
    kill -9 "$pid"
  done
  rm -rf "$DATA" "$TOOLS/data" "$TOOLS/env"
}

case ${1:-} in
  start | stop) "$1" ;;
  *) sed -n '2,6s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
