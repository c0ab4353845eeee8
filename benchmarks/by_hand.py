"""The benchmark's pipeline, without its two filters, written by hand for one machine."""

import shutil

import duckdb
import polars as pl


class Polars:
    def __init__(self, numbers, small, large):
        self._numbers, self._small, self._large = numbers, small, large

    @staticmethod
    def scan(path):
        return pl.scan_parquet(f"{path}/*/*.parquet", hive_partitioning=True)

    def fit(self, rows):
        wanted = []
        for name in self._numbers:
            median = pl.col(name).median()
            filled = pl.col(name).cast(pl.Float64).fill_null(median)
            wanted.append(pl.concat_list(median, filled.mean(), filled.std(ddof=0)).alias(name))
        wanted += [pl.col(name).unique().sort().implode() for name in self._small + self._large]
        self._learned = {x.name: x[0] for x in rows.select(wanted).collect()}

    def transform(self, rows):
        outputs = []
        for name in self._numbers:
            median, mean, deviation = self._learned[name]
            outputs.append((pl.col(name).cast(pl.Float64).fill_null(median) - mean) / deviation)
        codes = {
            name: pl.col(name).cast(pl.Enum(self._learned[name])).to_physical().cast(pl.Int32)
            for name in self._small + self._large
        }
        for name in self._small:
            outputs += [
                (pl.col(name) == code).cast(pl.Int8).alias(f"{name}_{value}")
                for code, value in enumerate(self._learned[name])
            ]
        carried = pl.exclude(self._numbers + self._small)
        return rows.with_columns(**codes).select(*outputs, carried)

    def write(self, path, folder):
        shutil.rmtree(folder, ignore_errors=True)
        by_day = pl.PartitionBy(folder, key="day", include_key=False)
        self.transform(self.scan(path)).sink_parquet(by_day, compression="snappy", mkdir=True)


class DuckDB:
    def __init__(self, numbers, small, large):
        self._numbers, self._small, self._large = numbers, small, large
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})

    @staticmethod
    def scan(path):
        return f"read_parquet('{path}/*/*.parquet', hive_partitioning = true)"

    def _row(self, selected, rows):
        return self._database.execute(f"SELECT {', '.join(selected)} FROM {rows}").fetchall()[0]

    def fit(self, rows):
        medians = self._row((f"median({name})" for name in self._numbers), rows)
        pairs = zip(self._numbers, medians, strict=True)
        filled = [f"coalesce({name}::DOUBLE, {median:.17e})" for name, median in pairs]
        moments = self._row((f"[avg({x}), stddev_pop({x})]" for x in filled), rows)
        self._scaled = [
            f"({value} - ({mean:.17e})) / {deviation:.17e} AS {name}"
            for name, value, (mean, deviation) in zip(self._numbers, filled, moments, strict=True)
        ]
        for name in self._small + self._large:
            distinct = f"SELECT DISTINCT {name} FROM {rows}"
            self._database.execute(
                f"CREATE OR REPLACE TABLE {name}_codes AS SELECT {name}, "
                f"(row_number() OVER (ORDER BY {name}) - 1)::INTEGER {name}_code FROM ({distinct})"
            )

    def write(self, path, folder):
        outputs = [*self._scaled]
        for name in self._small:
            [values] = self._row([f"list({name} ORDER BY {name})"], f"{name}_codes")
            outputs += [
                f'({name}_code = {at})::TINYINT "{name}_{x}"' for at, x in enumerate(values)
            ]
        outputs += [*(f"{name}_code {name}" for name in self._large), "id", "day"]
        joins = " ".join(f"LEFT JOIN {x}_codes USING ({x})" for x in self._small + self._large)
        rows = f"SELECT {', '.join(outputs)} FROM {self.scan(path)} {joins}"
        options = "FORMAT parquet, PARTITION_BY (day), OVERWRITE"
        self._database.execute(f"COPY ({rows}) TO '{folder}' ({options})")
