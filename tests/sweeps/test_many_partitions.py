import pyarrow as pa
import pytest

from pairsweep.orchestrator.errors import PairsweepError
from pairsweep.orchestrator.store.partitions import Committer, partition_files, read_rows
from pairsweep.workers.rows.partition import SCHEMA


def test_every_file_of_a_large_run_is_read_once_and_a_damaged_one_is_named(tmp_path):
    for seed in range(5):
        Committer(tmp_path).commit([pa.RecordBatch.from_pylist([{"seed": seed}], SCHEMA)])
    assert [seed for rows in read_rows(tmp_path, ["seed"]) for seed in rows["seed"].to_pylist()] == [0, 1, 2, 3, 4]
    last = partition_files(tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:100])
    with pytest.raises(PairsweepError, match=f"{last.name} is damaged"):
        list(read_rows(tmp_path))
