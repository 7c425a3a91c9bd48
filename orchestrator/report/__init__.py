"""One path from rows to report: a `source` is built into a `model`, and its `sections` are rendered."""
