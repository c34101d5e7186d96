"""Each question gets the reading that it needs, and both the user and the model are told what that was."""

import threading
from dataclasses import replace

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.documents.reading import attach
from inglenook.app.prompt.documents import sources_of
from inglenook.app.reading import reader as reader_module
from inglenook.app.reading.routing import possible_pages
from inglenook.app.reading.whole import without_cut_sentence
from inglenook.app.runtime import chat_models
from inglenook.app.runtime.side_requests import SideModel, side_request
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import FilePart
from inglenook.conversation.readings import Note
from inglenook.conversation.sources import summary_of
from inglenook.documents.document import Document
from inglenook.documents.extract import read_attachment
from inglenook.documents.tables.database import database_of_files, run_query
from inglenook.documents.tables.sql_grammar import select_grammar
from support.asking import until
from support.chatting import BRIEF, ended, say
from support.documents import SAMPLES, filler, write_pdf, write_texts
from support.homes import files_holding
from support.scripted_reader import ScriptedReader

ORDERS = SAMPLES / "orders-600.csv"
HANDBOOK = SAMPLES / "handbook-40-pages.pdf"


@pytest.fixture
def reader(app, scripted):
    scripted.routes = {"/v1/models": {"data": [{"id": "scripted", "max_model_len": 4096}]}}
    app.remotes.connect(scripted.address, "", Task())
    return ScriptedReader(scripted)


@pytest.fixture
def ask(app, scripted, reader):
    """Ask in one chat, and return the sentence above the reply and its sources."""

    def start(text, *paths, **options):
        files = [one if isinstance(one, FilePart) else read_attachment(one)[-1] for one in paths]
        return app.responder.send(chat.id, Draft(text, tuple(files)), ReplyOptions(scripted.model, **options))

    def ask(text, *paths, **options):
        sources = sources_of(ended(start(text, *paths, **options)).message)
        return summary_of(sources), sources

    ask.start = start
    ask.chat = chat = app.chats.create(Chat())
    return ask


@pytest.fixture
def folder(app, ask, tmp_path):
    def folder(texts):
        app.collections.add_folder("club", made := write_texts(tmp_path / "club", texts))
        app.collections.update("club", Task())
        app.chats.change(ask.chat.id, options=ChatOptions(documents=("club",)))
        return made

    return folder


def test_ask_queries_a_table_that_the_chat_has_kept_after_its_file_has_gone(inglenook, reader, scripted, tmp_path):
    path = tmp_path / "orders.csv"
    path.write_bytes(ORDERS.read_bytes())
    reader.queries = ["SELECT sum(net_eur) FROM orders", "SELECT count(*) AS n FROM orders WHERE region = 'west'"]
    first = inglenook.json("ask", scripted.model, "What is the total?", "--attach", path, "--chat", "Orders")
    assert first["queries"] == [
        {"sql": "SELECT sum(net_eur) FROM orders", "columns": ["sum(net_eur)"], "rows": [[267325]], "row_count": 1}
    ]
    assert "Queried all 600 rows of orders.csv." in inglenook.stderr
    assert "267,325" in reader.prompt
    assert "SO-7300" not in reader.prompt
    path.unlink()
    reader.action = "table"
    second = inglenook.json("ask", scripted.model, "How many are from the west?", "--chat", "Orders")
    assert second["queries"][0]["rows"] == [[151]]
    assert "region = 'West'" in reader.asked("SQLite")[-1]
    assert "Its query: SELECT sum(net_eur)" in reader.asked("SQLite")[-1]


def test_a_query_is_written_again_after_an_error_and_after_an_empty_result(ask, reader):
    look_up = "SELECT returned FROM orders WHERE order_col = '{}'"
    reader.queries = ['SELECT "retrned" FROM orders', look_up.format("7431"), look_up.format("SO-7431")]
    line, sources = ask("How many units were returned in order SO-7431?", ORDERS)
    assert f"An earlier query found nothing: {look_up.format('7431')}." in line
    assert f"{look_up.format('7431')}\nResult:\nreturned\n[no rows]" in reader.prompt
    assert [query.rows for query in sources.reading.queries] == [(), (), ((2,),)]
    assert "no such column: retrned" in reader.asked("SQLite")[1]
    assert "order_col = 'SO-7431'" in reader.asked("SQLite")[2]


def test_a_count_of_the_one_row_that_is_named_is_written_again_and_the_model_is_told_the_figure(ask, reader):
    reader.queries = [f"SELECT {what} FROM orders WHERE order_col = 'SO-7431'" for what in ("COUNT(*)", "returned")]
    line, sources = ask("How many units were returned in order SO-7431?", ORDERS)
    assert (line, sources.reading.queries[-1].rows) == ("Queried all 600 rows of orders-600.csv.", ((2,),))
    assert "The result, 2, is exact." in reader.prompt


@pytest.mark.parametrize(
    ("question", "limit", "rows", "told"),
    [
        ("Show the units of each region as a bar chart.", " LIMIT 1", 4, "Draw its 4 rows"),
        ("Make a pie chart of the best two regions.", " LIMIT 2", 2, "Draw its 2 rows"),
        ("How many units has each region?", "", 4, "with every row"),
        ("Which region has the most units?", " LIMIT 1", 1, "in one sentence"),
    ],
)
def test_a_chart_or_a_breakdown_gets_all_of_its_groups(ask, reader, question, limit, rows, told):
    reader.queries = [f"SELECT region, SUM(units) FROM orders GROUP BY region ORDER BY 2 DESC{limit}"]
    _, sources = ask(question, ORDERS)
    assert sources.reading.queries[-1].row_count == rows
    assert told in reader.prompt


def test_a_value_that_shares_one_word_with_the_question_is_held_back_until_a_query_has_that_word(ask, reader):
    table = FilePart("wards.csv", "name,kind\nSouth Calgary,Homes\nAlyth,Industry\nFoothills,Industry\n")
    reader.queries = ["SELECT count(*) FROM wards WHERE kind = 'Industry'"]
    ask("How many wards of Calgary have industry?", table)
    assert "name = " not in reader.asked("SQLite")[0]
    reader.queries = [
        f"SELECT kind FROM wards WHERE name IN ('{name}', 'Alyth')" for name in ("Calgary", "South Calgary")
    ]
    assert len(ask("Compare Calgary and Alyth", method="query")[1].reading.queries[-1].rows) == 2
    assert "name = 'South Calgary'" in reader.asked("SQLite")[-1]


@pytest.mark.parametrize("extreme", ["MAX", "MIN"])
def test_groups_that_are_ranked_by_one_of_their_rows_are_asked_about(ask, reader, extreme):
    ranking = "SELECT region, {}(net_eur) FROM orders GROUP BY region ORDER BY 2 DESC LIMIT 1"
    reader.queries = [ranking.format(extreme), ranking.format("SUM")]
    assert ask("Where do we sell most?", ORDERS)[1].reading.queries[-1].sql == ranking.format("SUM")
    reader.queries = [ranking.format(extreme)]
    assert [one.sql for one in ask("And the largest order?", method="query")[1].reading.queries] == reader.queries


def test_groups_are_ordered_by_their_sum_and_not_by_one_of_their_rows(ask, reader):
    reader.queries = ["SELECT port, SUM(kg) AS total FROM sent GROUP BY port ORDER BY kg ASC LIMIT 1"]
    table = FilePart("sent.csv", "port,kg\nAyr,4\nAyr,4\nAyr,4\nOban,9\n")
    assert ask("Which port got the least?", table)[1].reading.queries[-1].rows == (("Oban", 9),)


def test_the_least_value_comes_with_its_row(ask, reader):
    reader.queries = ["SELECT MIN(kg) FROM sent"]
    table = FilePart("sent.csv", "code,kg\nA,7\nB,3\nC,12\n")
    assert ask("Which is the lightest?", table)[1].reading.queries[-1].rows == ((3, 2, "B", 3),)


def test_a_summary_of_parts_is_asked_for_in_the_language_that_the_model_names(ask, reader):
    reader.action, reader.language = "summary", "French"
    ask("Résume ce rapport", HANDBOOK)
    assert "Write in French." in reader.prompt


def test_a_year_in_a_question_does_not_name_the_row_whose_code_has_it(ask, reader):
    table = FilePart("sent.csv", "code,day\n" + "".join(f"SH-{2020 + at},2024-05-{10 + at}\n" for at in range(9)))
    assert ask("How many in May 2024?", table)[1].reading.named_rows is None
    assert len(ask("When was SH-2024 sent?", method="query")[1].reading.named_rows.rows) == 1


def test_the_model_sees_each_columns_range_and_gets_a_whole_row_for_its_position(ask, reader):
    table = FilePart("sent.csv", "code,day,kg\nA,2024-05-09,7\nB,2023-01-02,12.5\nC,2024-03-04,3\n")
    reader.queries = ["SELECT row_no FROM sent WHERE kg = 3"]
    assert ask("Which weighs 3 kg?", table)[1].reading.queries[-1].rows == ((3, "C", "2024-03-04", 3),)
    assert "day DATE, -- '2023-01-02' to '2024-05-09'\nkg REAL, -- 3 to 12.5" in reader.asked("SQLite")[0]


def test_when_no_query_works_both_are_told_and_the_model_gets_the_row_that_is_named_or_found(ask, reader):
    reader.queries = ["DELETE FROM orders"]
    line, sources = ask("How many units were returned in order SO-7431?", ORDERS)
    assert "no query of orders-600.csv that works" in line
    assert "do not count or add up" in reader.prompt
    assert "| SO-7431 |" in reader.prompt
    assert not sources.passages
    line, sources = ask("And in the one that ends in 7431?", method="search")
    assert "SO-7431" in sources.passages[0].text
    assert f"order,region,units,returned,net_eur,shipping_eur\n{sources.passages[0].text}" in reader.prompt


def test_a_result_that_is_too_long_is_not_passed_off_as_whole(ask, reader):
    reader.queries = ["SELECT * FROM orders"]
    line, sources = ask("Show me all", ORDERS)
    given = sources.reading.limit
    assert f"The model got {given} of the result's 600 rows." in line
    assert f"only the first {given} of 600 rows" in reader.prompt
    assert (f"SO-{6999 + given}" in reader.prompt, f"SO-{7000 + given}" in reader.prompt) == (True, False)


def test_a_short_table_is_queried_too_with_its_hidden_rows(ask, reader):
    reader.queries = ["SELECT sum(cost) FROM filtered"]
    line, sources = ask("What do the costs come to?", SAMPLES / "filtered.xlsx")
    assert sources.reading.queries[-1].rows == ((1050,),)
    assert "1 row is hidden or filtered out in the sheet, and is counted." in line


def test_both_are_told_what_a_file_lacks(ask, reader):
    line, _ = ask("What does it say?", SAMPLES / "letter.docx")
    assert line == "The model read letter.docx, but not all of it. 1 picture is left out."
    assert "[1 picture is left out.]" in reader.prompt


def test_a_table_in_a_folder_is_queried_if_the_model_says_so(ask, reader, folder):
    folder({"orders.csv": ORDERS.read_text(), "lease.txt": "The lease ends in May."})
    reader.queries = ["SELECT count(*) FROM orders WHERE region = 'West'"]
    assert ask("When does the lease end?")[1].reading.method == "search"
    reader.action = "Yes"
    assert ask("Combien en mai, pour le lease?")[1].reading.method == "query"
    assert "orders.csv (order,region,units" in reader.asked("route")[-1]


def test_rows_that_a_search_finds_are_not_left_to_the_model_to_count(ask, reader, folder):
    folder({"orders.csv": ORDERS.read_text(), "lease.txt": "The lease ends in May."})
    reader.queries = ["SELECT count(*) FROM orders WHERE region = 'West'"]
    assert ask("How many orders are West?")[1].reading.queries[-1].rows == ((151,),)


def test_a_page_is_read_by_its_number(ask, reader):
    reader.action = "Page"
    line, sources = ask("What is on page 27?", HANDBOOK)
    assert line == "Read page 27 of handbook-40-pages.pdf."
    assert [passage.page for passage in sources.passages] == [27]
    assert reader.prompt.count("seals of the west hall") == 18
    assert "You have not seen the other pages." in reader.prompt


def test_a_page_is_given_again_if_the_model_has_its_whole_file(ask, reader, tmp_path):
    reader.action = "Page"
    line, sources = ask("What is on page 2?", write_pdf(tmp_path / "boats.pdf", "The Tern", "The Gull", "The Auk"))
    assert line == "The model read all of boats.pdf. Read page 2 of boats.pdf."
    assert [passage.text.strip() for passage in sources.passages] == ["The Gull"]
    assert (reader.prompt.count("The Gull"), reader.prompt.count("The Auk")) == (2, 1)
    assert "not seen" not in reader.prompt


@pytest.mark.parametrize(
    ("question", "pages"),
    [
        ("p. 4 in 3 words", [(4,), (3,)]),
        ("Seiten 3 bis 5", [(3, 4, 5)]),
        ("pages 2-4, 9", [(2, 3, 4, 9)]),
        ("第7页", [(7,)]),
        ("SO-12 cost 1.5 or 41", []),
    ],
)
def test_numbers_that_could_be_pages(question, pages):
    assert possible_pages(question, 40) == pages


def test_a_summary_reads_every_page_and_the_next_one_reads_nothing_again(app, home, ask, reader):
    reader.action = "summary"
    line, sources = ask("Fasse das zusammen", HANDBOOK)
    parts = reader.asked("notes")
    assert line == f"Read all of handbook-40-pages.pdf, in {len(parts)} parts."
    assert "".join(parts).count("Staff ") == 40 * 18
    assert sources.reading.notes[-1].text == "west hall"
    assert "west hall" in reader.prompt
    assert ask("And in English?")[1].reading.notes == sources.reading.notes
    assert reader.asked("notes") == parts
    app.chats.delete(ask.chat.id)
    app.chats.erase_deleted(0)
    assert not files_holding(home, "west hall")


def test_one_word_starts_no_long_reading_whatever_the_model_chooses(ask, reader):
    ask("Where are the pumps?", HANDBOOK)
    for reader.action in ("summary", "All items"):
        assert ask("Thanks!")[1].reading.method == "search"
    assert reader.asked("notes") == reader.asked("notes on a chat")


def test_notes_that_do_not_fit_are_condensed_and_none_is_dropped(ask, reader):
    reader.action = "summary"
    pages = tuple(f"Room{number} hall. {filler(number, 100)}" for number in range(30))
    _, sources = ask("Summarise", Document(pages, "page").as_part("a name that takes up room in each note " * 9))
    assert len(sources.reading.notes) < sources.reading.parts
    assert all(f"Room{number} hall" in reader.prompt for number in range(30))


def test_reading_a_whole_file_resumes_after_a_kill(inglenook, reader, scripted):
    reader.action = "summary"
    reached, killed = threading.Event(), threading.Event()
    reader.before_note = lambda: len(reader.asked("notes")) == 4 and (reached.set(), killed.wait(60))
    command = "ask", scripted.model, "Summarise this", "--attach", HANDBOOK, "--chat", "Handbook"
    with inglenook.start(*command) as process:
        assert reached.wait(60)
        process.kill()
    killed.set()
    inglenook(*command)
    parts = reader.asked("notes")
    assert parts[3] == parts[4]
    assert len(set(parts)) == len(parts) - 1 > 5
    assert "Read all of" in inglenook.stderr


@pytest.mark.parametrize("reads", [True, False])
def test_a_long_reading_is_offered_with_its_time(ask, reader, monkeypatch, reads):
    reader.action = "summary"
    monkeypatch.setattr(chat_models, "_REMOTE_PREFILL_TPS", 30)
    reply = ask.start("Summarise", HANDBOOK, offers_choices=True)
    offer = until(lambda: reply.reading_offer)
    assert offer.seconds > 120
    assert not reader.asked("notes")
    offer.answer(reads)
    assert sources_of(ended(reply).message).reading.method == ("summary" if reads else "search")


def test_a_stopped_reading_goes_on_in_the_way_that_was_chosen(app, ask, reader, scripted):
    replies = []
    reader.before_note = lambda: len(reader.asked("notes")) == 3 and until(lambda: replies)[0].stop()
    replies.append(ask.start("Which halls are there?", HANDBOOK, method="collect"))
    stopped = ended(replies[0]).message
    assert (stopped.status, sources_of(stopped)) == ("stopped", None)
    reply = ended(app.responder.answer(ask.chat.id, stopped.parent_id, ReplyOptions(scripted.model), stopped))
    reading = sources_of(reply.message).reading
    assert (reading.method, reading.parts) == ("collect", len(reader.asked("Which halls")) - 1)


def test_too_much_to_read_is_searched_and_said(ask, reader, monkeypatch):
    monkeypatch.setattr(reader_module, "MAX_WHOLE_CHARACTERS", 1000)
    line, sources = ask("Which pumps are there?", HANDBOOK, method="summary")
    assert "too much to read whole" in line
    assert sources.passages
    assert "You have not seen the rest." in reader.prompt


def test_a_folder_of_code_gives_its_tree_its_paths_and_its_lines(ask, reader, folder):
    code = "".join(f"def step_{number}():\n    return {number}\n\n\n" for number in range(200))
    folder({"src/steps.py": code, "README.md": "Steps.", "docs/logo.png": "", ".env": "KEY=1"})
    reader.action = "names of the files"
    assert ask("Which files are here?")[0] == "Listed 3 files by name."
    assert "README.md\ndocs/logo.png\nsrc/steps.py\n" in reader.prompt
    reader.action = "A fact"
    passage = ask("Where is step_150?")[1].passages[0]
    assert passage.title == f"src/steps.py, line {passage.line}"
    assert "\n601 def step_150():\n602     return 150\n" in reader.prompt


def test_a_summary_keeps_to_the_folder_that_is_named_and_says_so(ask, reader, folder):
    folder({f"{name}/contract.txt": f"The fee is {fee}." for name, fee in (("Alder Works", 410), ("Birch Mill", 520))})
    line, _ = ask("Summarise the birch mill contract", method="summary")
    assert line == "The model read all of Birch Mill/contract.txt. 1 other file was not read."
    assert ("520" in reader.prompt, "410" in reader.prompt) == (True, False)


def test_each_file_gets_a_row_each_cell_a_source_and_the_sum_is_computed(ask, reader, folder):
    texts = {f"{number:02}.txt": f"Invoice\nTotal: £1,{number:03}.10\nPhone: 0131 {number}" for number in range(12)}
    folder(texts | {"11.txt": "Invoice\nTotal: 1011.10 GBP", "cut.pdf": "%PDF-1.4"})
    reader.action, reader.columns = "All items", ("total", "phone")
    reader.queries = ["SELECT count(*) FROM files"]
    line, sources = ask("List everyone's phone number and total")
    table = sources.reading.file_table
    assert [row.name for row in table.rows] == list(texts)
    assert table.sums.rows == ((12067.2,),)
    assert [source.text for source in table.rows[3].sources] == ["Total: £1,003.10", "Phone: 0131 3"]
    assert (table.rows[11].cells[1], table.rows[11].sources[1]) == ("made up", None)
    assert "1 cell's value is not in its file" in line
    assert "1 file could not be read: cut.pdf." in line
    reader.columns = ("Total",)
    assert ask("Which is the largest?")[1].reading.file_table.rows == table.rows
    assert len(reader.asked("JSON object")) == 12


def test_a_model_gets_the_rows_of_all_files_or_of_none(ask, reader, folder, monkeypatch):
    monkeypatch.setattr(chat_models, "_PATIENCE_WITH_TABLES_S", 0.2)
    folder({f"{number:02}.txt": f"Invoice\nTotal: £1,{number:03}.10" for number in range(30)})
    reader.action, reader.queries = "All items", ["SELECT * FROM files"]
    ask("List every total")
    assert ".txt" not in reader.prompt
    assert reader.prompt.count("[30 rows. The user sees them") == 2
    assert "30,438" in reader.prompt


@pytest.mark.parametrize(
    ("written", "is_cut", "kept"),
    [
        ("It cost 2.5 pounds. The rent is 1,2", True, "It cost 2.5 pounds."),
        ("- Tern 120\n- Gull 1", True, "- Tern 120"),
        ("租金很高。押金是 12", True, "租金很高。"),
        ("One long line", True, "One long line"),
        ("Rent. Due in May", False, "Rent. Due in May"),
    ],
)
def test_a_note_that_was_cut_off_loses_its_unfinished_sentence(written, is_cut, kept):
    assert without_cut_sentence(Note("", written, is_cut=is_cut)).text == kept


def test_nothing_is_read_to_a_server_before_the_user_agrees(app, ask, reader, scripted, monkeypatch):
    monkeypatch.setattr(type(app.remotes.find(scripted.model)), "destination", "far.example")
    reply = ask.start("What is the total?", ORDERS, asks_before_sending=True)
    question = until(lambda: reply.sending_question)
    assert question.outgoing.passages_from == ("orders-600.csv",)
    question.answer(False)
    assert reply.ended.wait(60)
    assert not scripted.seen


@pytest.mark.parametrize("is_temporary", [False, True])
def test_side_requests_keep_to_their_grammar_and_leave_the_chats_cache_whole(start_app, tiny, is_temporary):
    app = start_app(threads=1, sequences=2, context=2048)
    app.settings.set(chat_cache_bytes=0)
    chat = app.chats.create(Chat(options=BRIEF), temporary=is_temporary)
    first = say(app, chat, tiny)
    model = SideModel(app.router, app.resolver.resolve(str(tiny)), Task())
    for instructions in ("Be brief.", "Something else " * 9, "A third thing " * 9):
        assert model.ask(side_request(instructions, ["Hi"], 4, grammar='start: "yes" | "no"')).text in ("yes", "no")
    assert say(app, chat, tiny).stats.cached_tokens >= first.stats.prompt_tokens


def test_a_small_real_model_that_is_held_to_the_grammar_counts_the_rows(app, smol):
    chat = app.chats.create(Chat(options=replace(BRIEF, max_tokens=1)))
    draft = Draft("How many orders are there?", attach(ORDERS, Task()))
    reply = ended(app.responder.send(chat.id, draft, ReplyOptions(str(smol))))
    query = sources_of(reply.message).reading.queries[-1]
    assert (query.sql[:6], query.error) == ("SELECT", "")


@pytest.mark.parametrize(
    ("sql", "fits"),
    [
        (
            "SELECT region, SUM(units) AS sold FROM orders GROUP BY region HAVING sold > 5 ORDER BY sold DESC LIMIT 1;",
            True,
        ),
        ("SELECT (SELECT units FROM orders WHERE row_no = 2) - (SELECT MAX(T1.units) FROM orders AS T1)", True),
        ("SELECT COUNT(DISTINCT region) FROM orders WHERE units BETWEEN 1 AND 9 AND order_col NOT LIKE 'O''%'", True),
        ("SELECT amout FROM orders", False),
        ("SELECT * FROM sqlite_master", False),
        ("DELETE FROM orders", False),
        ("SELECT 1; SELECT 2", False),
    ],
)
def test_the_grammar_takes_one_select_on_real_columns(sql, fits):
    from llguidance import LLMatcher, LLTokenizer

    database = database_of_files(read_attachment(ORDERS))
    matcher = LLMatcher(LLTokenizer("byte"), select_grammar(database.tables), log_level=0)
    assert (matcher.consume_tokens(list(sql.encode())) and matcher.is_accepting()) == fits
    assert not (fits and run_query(database, sql).error)
