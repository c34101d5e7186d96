import random
import re

import pytest

from inglenook.app.citations.check import with_checked_texts
from inglenook.app.citations.evidence import Evidence
from inglenook.app.citations.numbering import SourceNumbers
from inglenook.conversation.citations import as_written, split_at_links
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, ImagePart, Passage, SourcesPart, TextPart, ToolResultPart
from inglenook.documents.document import Document

KEY = "The spare key to the boathouse is kept under the green anchor."
FEE = "Each member pays a mooring fee of 1,250 pounds a year."
HARBOUR = (
    "The ferry leaves the north pier at dawn and returns before dusk. It carries 240 people.",
    f"Visitors sign the book in the porch. {KEY} Nobody may take it home.",
    f"{FEE} Juniors pay 37.5 per cent of that, as Marrow et al. [2] first pro-\nposed^4 to the ofﬁce. The slip is",
    "Harbour rules, 4\nwashed down with fresh water after every launch.",
)


def check(text, pages=HARBOUR, *, question="Tell me.", attached=(), whole=(), others=(), name="rules.pdf"):
    """The pages are numbered from 11, and are the sources from 1."""
    passages = tuple(Passage(name, "", page, 10 + at, "page", number=at) for at, page in enumerate(pages, 1))
    history = [Message("user", (*attached, *whole, TextPart(question)))]
    reply = Message("assistant", (SourcesPart(passages), *others, TextPart(text)))
    part = with_checked_texts(reply.parts, Evidence(history, reply, whole, ""), SourceNumbers([reply]))[-1]
    assert as_written(part) == TextPart(text)
    return part


@pytest.mark.parametrize(
    "template",
    [
        f'"{KEY}" <1|2>',
        f'It says: "{KEY[:-1]}" <3|2>.',
        f"According to <1|2>, “{KEY}”",
        f'"{KEY[:-1]} <1|2>."',
        f'"{KEY}"\n\nSource: <9|2>',
        f'"{KEY}" This sentence can be found in File <1|2>.',
        f"As <1|2> has it:\n\n> {KEY}",
        f"> {KEY}\n> — <3|2>",
        f"**'{KEY}'** <1, 3|2>",
        f"{KEY[:-1]} <1|2>.",
        'It is "under the green anchor" <1|2>.',
        '"The spare key ... is kept under [a] green anchor" <4|2>',
        '"Visitors sign the book in the porch. Nobody may take it home." <1|2>',
        '"as Marrow et al. first proposed to the office" <1|3>',
        '"as Marrow et al. [2] first proposed to the office" <1|3>',
        '"The slip is washed down with fresh water" <1|3>',
        f'"{KEY}" <3|2> and "{FEE}" <2|3>',
        f'1. "{KEY}" <1|2>\n2. "{FEE}" <1|3>',
        "The mooring fee is £1250 <1|3>.",
        "Die Gebühr für das Mitglied beträgt 1.250 Pfund im Jahr <2|3>.",
        "The ferry carries 240 people <3|1>, and juniors pay 37,5% <1|3>.",
        "The ferry carries 240 people.\nSource: <2|1>",
    ],
)
def test_a_citation_that_names_the_wrong_source_is_mended(template):
    written, mended = (re.sub(r"<(.*?)\|(.*?)>", rf"[\{side}]", template) for side in (1, 2))
    part = check(written)
    assert part.text == mended
    assert len(part.check.mends) == template.count("|")
    assert check(mended).text == mended


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        (f'"{KEY}" (File [1] rules.pdf, page 11)', f'"{KEY}" (File [2] rules.pdf, page 12)'),
        (f'It says: "[1] rules.pdf, page 11: {KEY}"', f'It says: "[2] rules.pdf, page 12: {KEY}"'),
        (f'See page 11. It states:\n\n"{KEY}"', f'See page 12. It states:\n\n"{KEY}" [2]'),
        (f'"{KEY}" Page 11 has the ferry at dawn.', f'"{KEY}" [2] Page 11 has the ferry at dawn.'),
        (f'"{KEY}" [2], on page 14.', f'"{KEY}" [2], on page 12.'),
        (f"Auf Seite 13 steht: „{KEY}“", f"Auf Seite 12 steht: „{KEY}“ [2]"),
        (f'**"{KEY}"**', f'**"{KEY}"** [2]'),
        (f'"{KEY}" The ferry returns before dusk [1].', f'"{KEY}" [2] The ferry returns before dusk [1].'),
        (f'It says "{KEY[:-1]}", and the fee is 1,250 [3].', f'It says "{KEY[:-1]}" [2], and the fee is 1,250 [3].'),
    ],
)
def test_a_quotation_gets_the_citation_that_it_lacks_and_its_page_in_words(written, mended):
    assert check(written).text == mended


@pytest.mark.parametrize(
    "marked",
    [
        '"The key is hidden in the red shed by the gate" [?] [2].',
        'It says "the key is hidden in the red shed by the gate" [?].',
        '"Each member pays a mooring fee of 125.0 pounds a year." [?] [3]',
        '"returns before dusk. It carries 24" [?] [1]',
        '"The spare key to the boathouse is not kept under the green anchor." [?] [2]',
    ],
)
def test_a_quotation_that_is_in_no_source_is_marked(marked):
    part = check(marked.replace(" [?]", ""))
    assert part.text == marked
    assert [one.number for one in part.check.quotations] == [None]


@pytest.mark.parametrize(
    "text",
    [
        f'"{KEY}" [1][2]',
        f'[2] says "{KEY[:-1]}" and [3] says "{FEE}"',
        f'"{KEY}" [2]\n\nSources:\n[1] rules.pdf, page 11\n[2] rules.pdf, page 12',
        'The so-called "secret place" is near the water [2].',
        "The members' boats and the juniors' dinghies aren't the harbour's own [3].",
        'It takes a 5" pipe for the pump and a 3" hose for the tap [1].',
        "„Der Ersatzschlüssel zum Bootshaus liegt unter dem grünen Anker.“ [2]",
        "“船屋的备用钥匙放在绿色的锚下面。”[2]",
        'You could call it "A Short Guide to Life in the Old Harbour".',
        'Ask them:\n- "When does the ferry leave the north pier?"\n- "Tell me who keeps the key to the boathouse."',
        'Write this: "Dear Ada. I have lost the key to the boathouse. Please send me another one soon."',
        f'Change "{KEY}" [2] to "The spare key to the boathouse lies under the green anchor."',
        f'```python\nprint("{KEY}", keys[1], "nothing of this is in any file")\n```\nUse `"{FEE}" [1]`.',
        f'{{"rule": "{KEY}", "mine": "nothing of this is in any of the files"}}',
        f'page,rule\n12,"{KEY}"',
        "Two members pay 2,500 pounds together [3].",
        "The fee of 1,250 pounds would pay for 240 tickets [3].",
        "There are 4 things that visitors must know [2].",
        "Marrow et al. [2] proposed 37.5 per cent.",
        "See [1](https://example.org/1250).",
    ],
)
def test_what_is_right_or_in_doubt_is_left_alone(text):
    assert check(text).text == text


def test_words_of_the_user_a_tool_or_a_picture_raise_no_alarm():
    quoted = "the key is hidden in the red shed by the gate"
    text = f'It says "{quoted}" [2].'
    assert check(text, question=f"Does it say {quoted}?").text == text
    assert check(text, others=[ToolResultPart(quoted)]).text == text
    assert check(text, attached=[ImagePart("scan", "image/png", 1, 1, b"")]).text == text
    assert check("The ferry carries 240 [2].", others=[ToolResultPart("240")]).text == "The ferry carries 240 [2]."


LANGUAGES = [
    ("„{}“", "Die Fähre fährt im Morgengrauen ab", "Der Schlüssel liegt unter dem grünen Anker", "grünen", "roten"),
    ("« {} »", "Le bac part à l'aube", "La clé de l’abri est gardée sous l’ancre verte", "verte", "rouge"),
    ("«{}»", "Паром уходит на рассвете", "Запасной ключ хранится под зелёным якорем", "зелёным", "красным"),
    ("“{}”", "渡轮在黎明时分离开码头", "船屋的备用钥匙放在绿色的锚下面", "绿色", "红色"),
    ("「{}」", "フェリーは夜明けに出発します", "予備の鍵は緑色の錨の下に置いてあります", "緑色", "赤色"),
    ("«{}»", "تغادر العبارة عند الفجر", "يُحفظ المفتاح الاحتياطي تحت المرساة الخضراء الكبيرة", "الخضراء", "الحمراء"),
    ('"{}"', "नौका भोर में निकलती है", "अतिरिक्त चाबी हरे लंगर के नीचे रखी है", "हरे", "लाल"),
    ('"{}"', "เรือออกตอนรุ่งสาง", "กุญแจสำรองเก็บไว้ใต้สมอสีเขียว", "เขียว", "แดง"),
    ('"{}"', "여객선은 새벽에 출발합니다", "여분의 열쇠는 초록색 닻 아래에 보관되어 있습니다", "초록색", "빨간색"),
]


@pytest.mark.parametrize(("marks", "other", "fact", "word", "wrong"), LANGUAGES)
def test_quotations_are_checked_in_any_language(marks, other, fact, word, wrong):
    right, altered = marks.format(fact), marks.format(fact.replace(word, wrong))
    part = check(f"{right}[1]", [other, f"{other}. {fact}."])
    assert part.text == f"{right}[2]"
    assert fact.startswith(part.check.quotations[0].wording)
    assert check(f"{altered}[2]", [other, fact]).text == f"{altered} [?][2]"


CONTRACT = Document(HARBOUR, "page").as_part("contract.pdf", "/contract.pdf")


@pytest.mark.parametrize(
    ("written", "mended", "pages"),
    [
        (f'It says "{KEY}"', f'It says "{KEY}" [1]', [2]),
        (f'"{KEY}" (Page 1)', f'"{KEY}" [1] (Page 2)', [2]),
        (f'"{KEY}" [1]', f'"{KEY}" [2]', [2]),
        ("Visitors must sign in [Page 2].", "Visitors must sign in [Page 2] [1].", [2]),
        ("The fee on page 1 is 1,250 pounds.", "The fee on page 3 [1] is 1,250 pounds.", [3]),
        ("The ferry takes 240 people.", "The ferry takes 240 people.", [1]),
        ("[Page 1]\nDie Fähre fährt früh.", "[Page 1]\nDie Fähre fährt früh.", []),
        ('As [2] found, "Nobody may take it home."', 'As [2] found, "Nobody may take it home." [1]', [2]),
    ],
)
def test_a_file_that_was_read_whole_is_cited_by_page(written, mended, pages):
    part = check(written, (), whole=[CONTRACT])
    assert part.text == mended
    assert [(one.path, one.page) for one in (part.check.sources if part.check else ())] == [
        ("/contract.pdf", page) for page in pages
    ]


def test_a_quotation_is_found_in_the_part_of_an_attachment_that_the_search_left_out():
    part = check(f'"{KEY}" [1]', HARBOUR[:1], attached=[CONTRACT])
    assert (part.text, part.check.sources[0].page) == (f'"{KEY}" [2]', 2)


def test_a_file_without_pages_gets_no_citations_that_the_model_did_not_write():
    assert check(f'"{KEY}"', (), whole=[FilePart("notes.txt", KEY)]) == TextPart(f'"{KEY}"')


def test_only_numbers_of_sources_are_links():
    sources = [Passage("a", "", HARBOUR[2], number=2), Passage("b", "", "", number=3)]
    pieces = split_at_links("So [2], [7], [2, 3], 【3】 and [Source 3], but Marrow et al. [2].", sources)
    assert [(text, one.number) for text, one in pieces if one] == [
        ("[2]", 2), ("2", 2), ("3", 3), ("【3】", 3), ("[Source 3]", 3),
    ]  # fmt: skip


def test_no_word_of_any_reply_is_ever_lost():
    bits = [*"\"“”'«»「」>`[]().:\n*", "\n\n", "```", "[1]", " [2]", "[1, 9]", " page 11", "rules.pdf", " 240", "- "]
    bits += [KEY, FEE, f'"{KEY}"', '"the key is in the red shed"', " and ", "钥匙", "é"]

    def words(text):
        return re.sub(r"\[[\d?, \[\]]*\]|rules\.pdf|contract\.pdf|page \d+|[\s\[\],]", "", text)

    for seed in range(400):
        rng = random.Random(seed)
        text = "".join(rng.choices(bits, k=rng.randrange(25)))
        part = check(text, whole=[CONTRACT] * (seed % 2))
        assert words(part.text) == words(text), seed
