# The DAGs set the paths and the day with --set.
input: {path: orders}
ids: [order_id]
keep: [day]
steps:
  - imputer: {strategy: median}
  - standard_scaler
  - one_hot_encoder: {handle_unknown: ignore}
model: models/latest
output:
  path: prepared
  partition_by: [day]     # a rerun replaces its own day and no other
drift: {by: day}          # the fit learns how far an ordinary day strays
