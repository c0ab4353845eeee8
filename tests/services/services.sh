#!/usr/bin/env bash
# Starts, on loopback, the real services that `make test-services` writes to.
#
#   tests/services/services.sh start   downloads what it lacks into .services/, and starts them
#   tests/services/services.sh stop    stops them, and deletes their data
#   . .services/env                    makes `python -m prepspark` and `pytest` in this shell use them
set -euo pipefail

ROOT=$(cd "$(dirname "$0")/../.." && pwd)
TOOLS=${SERVICES_FOLDER:-$ROOT/.services}
DATA=$(readlink "$TOOLS/data" || true)
POSTGRES=$(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | tail -n 1 || true)
QUICK_START=-XX:TieredStopAtLevel=1
export AWS_EC2_METADATA_DISABLED=true SPARK_LOCAL_IP=127.0.0.1 PIP_DISABLE_PIP_VERSION_CHECK=1

# Spark 3.5 and 4.1 do not start on Java 25, so they get the Java and Python that their clusters have.
PROGRAMS="seaweedfs=4.18 openjdk=17 python=3.11"
# The jars for each folder. S3A must match pyspark's Hadoop, and Amazon's library must match S3A.
declare -A JARS=(
  [spark-3.5]="
    io.delta:delta-spark_2.12:3.3.3 io.delta:delta-storage:3.3.3
    org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.12.0
    org.apache.hadoop:hadoop-aws:3.3.4 com.amazonaws:aws-java-sdk-bundle:1.12.262
    org.postgresql:postgresql:42.7.15"
  [spark-4.1]="
    io.delta:delta-spark_4.1_2.13:4.4.0 io.delta:delta-storage:4.4.0
    io.delta:delta-kernel-api:4.4.0 io.delta:delta-kernel-defaults:4.4.0
    io.delta:delta-kernel-unitycatalog:4.4.0
    io.unitycatalog:unitycatalog-client:0.6.0 io.unitycatalog:unitycatalog-hadoop:0.6.0
    org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0
    org.apache.hadoop:hadoop-aws:3.4.2 software.amazon.awssdk:bundle:2.29.52
    software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.2.1
    org.postgresql:postgresql:42.7.15"
  [hadoop]="
    org.apache.hadoop:hadoop-client-minicluster:3.5.0 org.apache.hadoop:hadoop-client-api:3.5.0
    org.apache.hadoop:hadoop-client-runtime:3.5.0 commons-logging:commons-logging:1.3.0
    org.slf4j:slf4j-api:1.7.36 org.slf4j:slf4j-reload4j:1.7.36 ch.qos.reload4j:reload4j:1.2.22
    org.bouncycastle:bcprov-jdk18on:1.82 org.bouncycastle:bcpkix-jdk18on:1.82
    org.bouncycastle:bcutil-jdk18on:1.82"
)

require() { # what to install, and then a command that succeeds once it is installed
  "${@:2}" >/dev/null 2>&1 || { echo "The test services need $1." >&2; lacking=1; }
}

check_tools() {
  local lacking=
  require "micromamba: see https://mamba.readthedocs.io" command -v micromamba
  require "PostgreSQL: apt-get install postgresql" test -x "$POSTGRES/initdb"
  require "Maven: apt-get install maven" command -v mvn
  require "unshare (util-linux), and root or user namespaces" unshare -rm true
  [ -z "$lacking" ] || exit 1
}

fetch_jars() { # a key of JARS, and the folder to put them in
  for jar in ${JARS[$1]}; do
    mvn -q -B dependency:copy -Dartifact="$jar" -DoutputDirectory="$2" >maven.log 2>&1 ||
      { cat maven.log >&2 && exit 1; }
  done
}

# Like a cluster, it has prepspark's dependencies and not prepspark, which comes with each job.
install_spark() { # a version, and then what to install
  conda/bin/python -m venv "spark-$1"
  "spark-$1/bin/pip" install -q -e "$ROOT[test]" 'pandas<3' setuptools "${@:2}"
  "spark-$1/bin/pip" uninstall -q -y prepspark
  fetch_jars "spark-$1" "spark-$1"/lib/python*/site-packages/pyspark/jars
}

install() {
  [ "$(cat "$TOOLS/installed" 2>/dev/null)" != "$PROGRAMS ${JARS[*]}" ] || return 0
  echo "Installing into $TOOLS, which takes a few minutes the first time."
  rm -rf "$TOOLS" && mkdir -p "$TOOLS" && cd "$TOOLS"
  export MAVEN_OPTS="${MAVEN_OPTS:-} $QUICK_START"
  micromamba create -y -q -p "$PWD/conda" -c conda-forge $PROGRAMS >/dev/null
  install_spark 3.5 'pyspark==3.5.*'
  install_spark 4.1 'pyspark[connect]==4.1.*'
  fetch_jars hadoop hadoop
  echo "$PROGRAMS ${JARS[*]}" >installed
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
  local weed=$TOOLS/conda/bin/weed loopback=(-ip=127.0.0.1 -ip.bind=127.0.0.1)
  launch s3-volumes "$weed" server -dir=s3 "${loopback[@]}" -master.telemetry=false \
    -master.port=19333 -master.volumeSizeLimitMB=256 -volume.port=19380 -volume.max=40
  await s3-volumes 'added volume server'
  # The master's address includes its gRPC port, which only a separate filer can be told. Otherwise
  # the master redirects the filer, and after that it often keeps a whole core busy for good.
  launch s3 "$weed" filer -master=127.0.0.1:19333.29333 -defaultStoreDir=s3 "${loopback[@]}" \
    -port=19888 -s3 -s3.port=18333 -s3.port.iceberg=0 -s3.config=s3.json
  await s3 'Start Seaweed S3 API Server'
  echo 's3.bucket.create -name lake' | "$weed" shell -master=127.0.0.1:19333 >bucket.log 2>&1
}

hadoop_xml() {
  echo '<configuration>'
  for pair; do echo "<property><name>${pair%%=*}</name><value>${pair#*=}</value></property>"; done
  echo '</configuration>'
}

write_hadoop_settings() {
  mkdir hadoop
  hadoop_xml fs.defaultFS=hdfs://127.0.0.1:19000 hadoop.tmp.dir="$DATA/hdfs" >hadoop/core-site.xml
  hadoop_xml dfs.replication=1 dfs.namenode.safemode.extension=0 dfs.datanode.hostname=localhost \
    dfs.namenode.http-address=127.0.0.1:19070 dfs.datanode.address=127.0.0.1:19010 \
    dfs.datanode.http.address=127.0.0.1:19075 dfs.datanode.ipc.address=127.0.0.1:19020 \
    >hadoop/hdfs-site.xml
  hadoop_xml yarn.resourcemanager.hostname=127.0.0.1 yarn.nodemanager.hostname=127.0.0.1 \
    yarn.resourcemanager.address=127.0.0.1:18032 yarn.resourcemanager.admin.address=127.0.0.1:18033 \
    yarn.resourcemanager.scheduler.address=127.0.0.1:18030 \
    yarn.resourcemanager.resource-tracker.address=127.0.0.1:18031 \
    yarn.resourcemanager.webapp.address=127.0.0.1:18088 \
    yarn.nodemanager.localizer.address=127.0.0.1:18040 \
    yarn.nodemanager.webapp.address=127.0.0.1:18042 yarn.nodemanager.log-dirs="$DATA/containers" \
    yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=200 \
    yarn.nodemanager.vmem-check-enabled=false yarn.nodemanager.disk-health-checker.enable=false \
    yarn.nodemanager.env-whitelist=JAVA_HOME,PATH,LANG,SPARK_LOCAL_IP,SPARK_LOCAL_HOSTNAME,AWS_EC2_METADATA_DISABLED \
    >hadoop/yarn-site.xml
  hadoop_xml yarn.scheduler.capacity.root.queues=default \
    yarn.scheduler.capacity.root.default.capacity=100 \
    yarn.scheduler.capacity.maximum-am-resource-percent=1 >hadoop/capacity-scheduler.xml
  printf '%s\n' log4j.rootLogger=INFO,c log4j.appender.c=org.apache.log4j.ConsoleAppender \
    log4j.appender.c.layout=org.apache.log4j.SimpleLayout >hadoop/log4j.properties
}

start_hadoop() {
  write_hadoop_settings
  local java=("$JAVA_HOME/bin/java" -Xmx400m $QUICK_START -Djava.net.preferIPv4Stack=true
    --add-opens=java.base/java.lang=ALL-UNNAMED -cp "hadoop:$TOOLS/hadoop/*")
  local hdfs=org.apache.hadoop.hdfs.server yarn=org.apache.hadoop.yarn.server
  "${java[@]}" $hdfs.namenode.NameNode -format -force >format.log 2>&1
  launch namenode "${java[@]}" $hdfs.namenode.NameNode
  launch datanode "${java[@]}" $hdfs.datanode.DataNode
  launch resourcemanager "${java[@]}" $yarn.resourcemanager.ResourceManager
  launch nodemanager "${java[@]}" $yarn.nodemanager.NodeManager
  await datanode 'Successfully sent block report'
  await nodemanager 'Registered with ResourceManager'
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
spark.sql.shuffle.partitions 2
spark.databricks.delta.snapshotPartitions 1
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
export PATH="$TOOLS/spark-3.5/bin:\$PATH" PYSPARK_PYTHON="$TOOLS/spark-3.5/bin/python"
export JAVA_HOME="$TOOLS/conda/lib/jvm"
export SPARK_CONF_DIR="$DATA/conf" SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost
export AWS_ENDPOINT_URL=http://127.0.0.1:18333 AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
export AWS_ACCESS_KEY_ID=dummykey AWS_SECRET_ACCESS_KEY=dummysecret123
export PREPSPARK_SERVICES="$DATA" PREPSPARK_SPARKS="$TOOLS"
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
  unset PYTHONPATH # so that no executor finds prepspark by chance
  start_s3
  start_hadoop
  start_postgres
  start_cluster
  trap - EXIT
  echo "S3, HDFS, YARN, PostgreSQL and a Spark cluster are running. Their logs are in $DATA."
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
