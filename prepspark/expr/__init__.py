"""The graph of column expressions. Each node has a Spark SQL, an Arrow and a Python form."""
