"""A table gives the same totals however it was saved, and says what it had to guess."""

import csv
import io
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.conversation.parts import FilePart
from inglenook.documents.tables.database import database_of_files, run_query
from inglenook.documents.tables.grid import is_table
from inglenook.documents.tables.mentions import survey

CLEAN = "item,day,amount\nRope,2024-03-14,1665.5\nOars,2024-01-02,151.25\nTar,2024-11-30,-20\n"
FIGURES = (3, 1796.75, "2024-01-02", "2024-11-30")


def database(text, name="stock.csv", **fields):
    return database_of_files([FilePart(name, text.rstrip("\n"), **fields)])


def result(text, sql, **fields):
    query = run_query(database(text, **fields), sql)
    assert not query.error
    return query.rows


def remarks(text, **fields):
    table = database(text, **fields).tables[0]
    return " ".join((*table.remarks, *(remark for column in table.columns for remark in column.remarks)))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        f"```csv\n{CLEAN}```",
        f"Stock list,,\n,,\n{CLEAN}",
        f"Exported,2025-01-01\nRows,3\n{CLEAN}",
        f"What,,Value\n{CLEAN}",
        f"{CLEAN}Total,,1796.75\n",
        f"{CLEAN}Yfirlit,,1796.75\n",
        f"{CLEAN}Total,,1800\nAverage,,600\n\nPrices exclude tax.\n",
        CLEAN.replace("Tar,", "Ropes and oars total,,1816.75\n\nitem,day,amount\nTar,"),
        "Item;Day;Amount\nRope;14.03.2024;1.665,50 €\nOars;02.01.2024;151,25 €\nTar;30.11.2024;-20,- €\n",
        "item;day;amount\nRope;14/03/24;1\u202f665,5\nOars;02/01/24;151,25\nTar;30/11/24;−20\n",
        'item,day,amount\nRope,3/14/2024,"$1,665.50"\nOars,1/2/2024,$151.25\nTar,11/30/2024,($20.00)\n',
        "item,day,amount\nRope,14 März 2024,CHF 1'665.50\nOars,2-Jan-24,CHF 151.25\nTar,30 novembre 2024,CHF 20-\n",
        "item,day,amount\nRope,2024年3月14日,１６６５.５\nOars,2024/1/2,1.5125E+02\nTar,2024.11.30,-20.0\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_figures_of_the_clean_one(text):
    assert result(text, "SELECT count(*), sum(amount), min(day), max(day) FROM stock") == (FIGURES,)


@given(
    st.lists(st.tuples(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.integers(-(10**9), 10**9)), max_size=12),
    st.sampled_from(
        [(",", ",.", "%m/%d/%Y"), (";", ".,", "%d.%m.%Y"), ("\t", " ,", "%d/%m/%Y"), (",", "'.", "%d %b %Y")]
    ),
    st.sampled_from(["{}", "{} €", "£{}", "{} kg"]),
    st.booleans(),
)
def test_any_amounts_and_days_survive_any_style(rows, style, dress, has_frame):
    delimiter, signs, day_format = style
    rows = [(day, Decimal(cents).scaleb(-2)) for day, cents in [*rows, (date(2020, 1, 31), 10**11 + 7)]]
    total = sum(amount for _, amount in rows)

    def written(amount):
        return dress.format(f"{amount:,}".translate(str.maketrans(",.", signs)))

    lines = [("item", "day", "amount"), *(("Rope", day.strftime(day_format), written(one)) for day, one in rows)]
    file = io.StringIO()
    framed = [("Stock list",), (), *lines, ("Total", "", written(total))]
    csv.writer(file, delimiter=delimiter).writerows(framed if has_frame else lines)
    found = result(file.getvalue(), "SELECT day, amount FROM stock")
    assert found == tuple((str(day), float(amount)) for day, amount in rows)


@given(st.text('ab1,;."\n\r\t-% ', max_size=60), st.sampled_from([None, "sheet"]))
def test_any_text_gives_tables_or_none(text, unit):
    made = database(f"| {text.replace(',', ' | ')} |" if unit else text, unit=unit)
    for table in made.tables:
        assert run_query(made, f"SELECT count(*) FROM {table.name}").rows == ((table.rows,),)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("item;kg\nRope;1.200\nOars;3\n", "1.200 could be read in two ways, and was taken as 1200"),
        (
            "item,day\nRope,01/02/2024\nOars,03/04/2024\n",
            "01/02/2024 could be read in two ways, and was taken as 2024-02-01",
        ),
        (CLEAN.replace("151.25", "about 150"), "1 cell could not be read, and counts as empty: “about 150”"),
        ("item,price\nRope,$5\nOars,€7\n", "do not all have the same unit ($ and €)"),
        (f"{CLEAN}Total,,1796.75\n", "1 row of totals is left out: “Total, 1796.75”"),
        ("item,amount\nRope,10\nOars,20\nTar,30\n", "“Tar, 30” may be a total, but is counted"),
        (CLEAN.replace("1665.5", "1,665.5"), "1 row has more cells than the header"),
        (CLEAN.replace("Oars", '"Oars'), "quotation marks do not pair up"),
        (CLEAN.partition("\n")[2], "It has no header"),
    ],
)
def test_what_is_guessed_or_left_out_is_said(text, said):
    assert said in remarks(text)
    assert not remarks(CLEAN)


def test_rows_that_only_look_like_totals_are_counted():
    fuel = "supplier,town,litres\nShell,Ayr,1\nEsso,,1\nTotal,Oban,7\nBP,,9\nTexaco,Wick,40\n"
    assert result(fuel, "SELECT count(*), sum(litres) FROM stock") == ((5, 58),)


def test_codes_keep_their_digits_and_unread_cells_stay_within_reach():
    text = "zip,account,paid\n00501,12345678901234567890,5\n10001,12345678901234567891,owed\n90210,1,7\n"
    assert result(text, "SELECT zip, account FROM stock WHERE paid_text = 'owed'") == (
        ("10001", "12345678901234567891"),
    )
    assert result(text, "SELECT min(zip) FROM stock") == (("00501",),)
    assert result("scan,paid\n01.pdf,5\n02.pdf,7\n", "SELECT scan FROM stock WHERE paid = 7") == (("02.pdf",),)


def test_years_can_be_titles_and_a_second_table_is_kept_apart():
    text = "port,2023,2024\nAyr,5,6\nOban,7,9\nWick,1,1\n\nboat,length,crew\nTern,12,2\nGull,30,5\n"
    assert result(text, "SELECT sum(col_2024), (SELECT sum(crew) FROM stock_2) FROM stock") == ((16, 7),)


def test_hidden_rows_count_and_a_merged_number_counts_once():
    sheet = "| Depot | Cost |\n| --- | --- |\n| Leith | 100 |\n| [merged down] Leith | [merged down] 100 |\n"
    sheet += "| [hidden row] Oban | 900 [shown as 1 k] |\nComment on B2: paid"
    sql = "SELECT depot, sum(cost), sum(is_hidden) FROM stock GROUP BY 1"
    assert result(sheet, sql, name="stock.xlsx", unit="sheet") == (("Leith", 100, 0), ("Oban", 900, 1))
    assert "1 row is hidden or filtered out" in remarks(sheet, name="stock.xlsx", unit="sheet")


def test_pasted_cells_are_a_table_and_indented_code_is_not():
    assert is_table("Pasted text", None, "Rope\t5\n" * 9)
    assert not is_table("main.go", None, "func main() {\n" + "\tprint(1)\n" * 40)


def test_a_misspelt_or_partial_name_finds_the_real_value():
    text = "player,team\nCalvin Johnson†,Detroit Lions\nZoë Müller,Chicago Bears\nJo Day,Detroit Lions\n王小明,东京\n"

    def mentions(question):
        return {(one.column, one.value) for one in survey(database(text), question).mentions}

    assert mentions("Does calvin jonson play for detroit?") == {
        ("player", "Calvin Johnson†"),
        ("team", "Detroit Lions"),
    }
    assert mentions("where is zoe muller") == {("player", "Zoë Müller")}
    assert mentions("王小明在哪个队？") == {("player", "王小明")}
    assert not mentions("How many players are there?")
