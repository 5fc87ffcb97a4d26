import csv
import io
from pathlib import Path
from types import SimpleNamespace

import pytest
from customer_table import CLEAN

from forestrs._cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, where `table` is table.csv."""
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_bytes(CLEAN.encode())

    def run(*arguments, table=None, status=0):
        if table is not None:
            Path("table.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        try:
            actual = main(arguments)
        except SystemExit as stop:
            actual = stop.code
        out, err = capsys.readouterr()
        assert actual == status, err
        if status:
            assert err.splitlines()[-1].startswith("forestrs: error: ")
            assert not out
        return SimpleNamespace(out=out, err=err, rows=list(csv.reader(io.StringIO(out))))

    return run
