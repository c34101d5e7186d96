"""A sample of Mermaid for a question that asks for a diagram. Without one, small models draw in ASCII or in words."""

import re

_READ_CHARACTERS = 600  # a request is short, and a long paste may mention anything
_ASKS = re.compile(
    r"\b(?:draw|make|create|show|give|sketch|generate|turn|put|need|want|as an?|zeichne\w*|erstell\w*|mach\w*|als"
    r"|dibuja\w*|crea\w*|haz\w*|como un)\b|画|绘|生成|做|用",
    re.IGNORECASE,
)
_OTHER_FORM = re.compile(
    r"ascii|svg|graphviz|plantuml|tikz|matplotlib|\b(?:in|with|using) (?:html|latex|python|javascript|excel|word)\b",
    re.IGNORECASE,
)
_LANGUAGES = {
    "Chinese": "图",
    "German": r"(?:fluss|ablauf)diagramm|zeichne|erstell",
    "Spanish": r"diagrama\b|gráfico|mapa mental",
}
# By the words for each kind, in the window's languages. The last is for a diagram of no named kind.
_SAMPLES = {
    r"sequence diagram|sequenzdiagramm|diagrama de secuencia|时序图|序列图": (
        "sequenceDiagram\n  Guest->>Waiter: Orders soup\n  Waiter-->>Guest: Brings the soup"
    ),
    r"class diagram|klassendiagramm|diagrama de clases|类图": (
        "classDiagram\n  class Animal {\n    +name\n    +eat()\n  }\n  class Dog {\n    +bark()\n  }\n  Animal <|-- Dog"
    ),
    r"\ber[ -]diagram|entity[ -]relationship|entidad[ -]relación|er ?图": (
        "erDiagram\n  SHOP ||--o{ SHELF : has\n  SHOP {\n    int id\n    string name\n  }"
    ),
    r"state diagram|zustandsdiagramm|diagrama de estados|状态图": (
        "stateDiagram-v2\n  [*] --> One\n  One --> Two: an event"
    ),
    r"gantt|甘特图": ("gantt\n  dateFormat YYYY-MM-DD\n  First task :a, 2030-01-01, 5d\n  Second task :b, after a, 3d"),
    r"pie chart|(?:kreis|torten)diagramm|gráfico (?:circular|de pastel)|饼图": (
        'pie title A title\n  "One" : 60\n  "Two" : 40'
    ),
    r"(?:bar|line) (?:chart|graph)|(?:balken|säulen|linien)diagramm|gráfico de (?:barras|líneas)|柱状图|折线图": (
        'xychart-beta\n  title "A title"\n  x-axis ["One", "Two"]\n  bar [60, 40]'
    ),
    r"mind[ -]?map|mapa mental|思维导图": "mindmap\n  root((Pets))\n    Dogs\n      Walks\n    Cats",
    r"flow ?chart|diagram|mermaid|流程图": (
        'flowchart TD\n  A["First step"] --> B["Second step"]\n  B -->|"a condition"| C["Third step"]'
    ),
}


def diagram_hint(question: str) -> list[str]:
    """It depends on the question alone, so it stays with it and the chat's cache holds."""
    start = question[:_READ_CHARACTERS]
    if _OTHER_FORM.search(start) or not _ASKS.search(start):
        return []
    sample = next((sample for words, sample in _SAMPLES.items() if re.search(words, start, re.IGNORECASE)), "")
    if not sample:
        return []
    advice = f"If you draw a diagram, give one Mermaid block that starts with {sample.split()[0]}, as in this example:"
    # The sample is English, and would otherwise draw the whole answer into English.
    language = next((name for name, words in _LANGUAGES.items() if re.search(words, start, re.IGNORECASE)), "")
    labels = f"Write the labels and your answer in {language or 'the language of the request'}."
    return [f"{advice}\n```mermaid\n{sample}\n```\n{labels}"]
