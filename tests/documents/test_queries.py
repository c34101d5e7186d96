"""A query can read, and nothing else. It ends, and is never silently wrong."""

import pytest

from inglenook.conversation.parts import FilePart
from inglenook.documents.tables import database
from inglenook.documents.tables.database import MAX_ROWS, database_of_files, run_query

STOCK = database_of_files([FilePart("stock.csv", "item,amount\n" + "Rope,0.1\nOars/pair,7\n" * 1000)])
ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) "


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM stock",
        "WITH x AS (SELECT 1) UPDATE stock SET amount = 0",
        "SELECT 1; DROP TABLE stock",
        "CREATE TEMP TABLE t AS SELECT 1",
        "ATTACH '{file}' AS other",
        "VACUUM INTO '{file}'",
        "PRAGMA query_only = OFF",
        "SELECT load_extension('{file}')",
        "SELECT zeroblob(1e9)",
        "",
    ],
)
def test_a_query_cannot_write(tmp_path, sql):
    assert run_query(STOCK, sql.format(file=tmp_path / "made")).error
    assert run_query(STOCK, "SELECT count(*) FROM stock WHERE amount").rows == ((2000,),)
    assert not list(tmp_path.glob("made*"))


@pytest.mark.parametrize(
    "sql", [f"{ENDLESS}SELECT count(*) FROM n", f"{ENDLESS}SELECT x FROM n", "SELECT 1 FROM stock, stock b, stock c"]
)
def test_a_query_cannot_run_for_ever(monkeypatch, sql):
    monkeypatch.setattr(database, "MAX_QUERY_S", 0.05)
    assert "ran for over" in run_query(STOCK, sql).error


@pytest.mark.parametrize("sql", ['SELECT sum("amout") FROM stock', "SELECT sum(item) FROM stock"])
def test_what_sqlite_would_answer_with_0_is_an_error(sql):
    assert run_query(STOCK, sql).error


def test_arithmetic_is_exact():
    sql = "SELECT sum(amount), 7/2, median(amount), avg(amount), count(*) FILTER (WHERE item = 'oars/PAIR') FROM stock"
    assert run_query(STOCK, sql).rows == ((7100, 3.5, 3.55, 3.55, 1000),)


def test_accented_letters_sort_with_their_plain_ones_and_are_still_told_apart():
    towns = database_of_files([FilePart("towns.csv", "town,shops\nVila Flor,1\nÁgua,2\nŁódź,3\nAgua,4\nbraga,5\n")])
    assert run_query(towns, "SELECT shops FROM towns ORDER BY town").rows == ((4,), (2,), (5,), (3,), (1,))
    assert run_query(towns, "SELECT max(town), count(DISTINCT town) FROM towns").rows == (("Vila Flor", 5),)
    assert run_query(towns, "SELECT shops FROM towns WHERE town = 'água'").rows == ((2,),)


def test_a_long_result_is_cut_and_counted():
    query = run_query(STOCK, "SELECT * FROM stock")
    assert (len(query.rows), query.row_count) == (MAX_ROWS, 2000)
