import pytest

from inglenook.app.prompt.diagram_hints import diagram_hint
from inglenook.config.settings import SettingsFile
from inglenook.markup.diagrams import draw
from inglenook.markup.whole import parsed


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("Draw a diagram of how bread is made", "flowchart"),
        ("Zeichne ein Sequenzdiagramm dazu", "sequenceDiagram"),
        ("Make a class diagram of my Python module", "classDiagram"),
        ("Show an ER diagram of a school", "erDiagram"),
        ("Draw another diagram", "flowchart"),
        ("Dibuja un diagrama de estados", "stateDiagram-v2"),
        ("画一个甘特图", "gantt"),
        ("The same as a pie chart", "pie"),
        ("Show it in a bar chart", "xychart-beta"),
        ("I need a mind map of this", "mindmap"),
    ],
)
def test_a_request_for_a_diagram_gets_a_sample_of_its_kind_that_can_be_drawn(question, kind):
    (hint,) = diagram_hint(question)
    sample = parsed(hint)[1].diagram
    assert sample.split()[0] == kind
    assert draw(sample, "mermaid", zoom=1).width > 50


@pytest.mark.parametrize("question", ["What is a flowchart?", "Draw a flowchart in ASCII", "Make me a poem"])
def test_other_questions_get_none(question):
    assert diagram_hint(question) == []


def test_the_sample_stays_with_its_question_in_later_prompts(inglenook, scripted, home):
    SettingsFile(home, pytest.fail).set(servers={f"http://{scripted.address}/v1": ("scripted",)})
    for question in ("Draw a flowchart of tea", "Thanks"):
        inglenook("ask", scripted.model, question, "--chat", "Tea")
    first, later = ([one["content"] for one in body["messages"] if one["role"] == "user"] for body, _ in scripted.seen)
    assert "```mermaid" in first[0] and later == [first[0], "Thanks"]
