"""Whole blocks as a Word document, with Word's own headings, lists, links and tables."""

import io
import re
from collections.abc import Iterable
from datetime import UTC, datetime

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Emu, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

from inglenook.markup.blocks import CodeLine, Formula, Paragraph, Span, Spans, TableRows, is_right_to_left
from inglenook.markup.figures import Figure, Printed, formula_figure
from inglenook.markup.rich_text import PRINT_COLOURS

_EMU_PER_PIXEL = 9525
_INDENT_PT = 18
_LIST_LEVELS = 9  # Word has no more
_MONO = "Consolas"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ALIGNS = {"right": WD_ALIGN_PARAGRAPH.RIGHT, "center": WD_ALIGN_PARAGRAPH.CENTER}


def _element(tag: str, inner: str = "", **values: object) -> BaseOxmlElement:
    attributes = "".join(f' w:{name}="{value}"' for name, value in values.items())
    return parse_xml(f"<w:{tag} {nsdecls('w')}{attributes}>{inner}</w:{tag}>")


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)


def _add_figure(paragraph: WordParagraph, figure: Figure) -> None:
    run = paragraph.add_run()
    width, height = (Emu(round(side * _EMU_PER_PIXEL)) for side in figure.size_on_page)
    picture = run.add_picture(io.BytesIO(figure.data), width, height)._inline
    picture.docPr.set("descr", _legal(figure.description))
    picture.attrib.update({"distL": "0", "distR": "0"})  # LibreOffice would leave a wide gap
    if figure.depth:
        run.element.get_or_add_rPr().append(_element("position", val=-round(figure.depth * 1.5)))  # half-points


def _add_span(paragraph: WordParagraph, span: Span, *, is_title: bool = False) -> None:
    if span.formula and (figure := formula_figure(span.text)):
        _add_figure(paragraph, figure)
        return
    run = paragraph.add_run(_legal(f"${span.text}$" if span.formula else span.text), "Hyperlink" if span.link else None)
    run.bold = span.bold or is_title or None
    run.italic = span.italic or None
    run.font.strike = span.struck or None
    if span.code:
        run.font.name = _MONO
    if colour := PRINT_COLOURS.get(span.syntax):
        run.font.color.rgb = RGBColor.from_string(colour)
    if span.link:
        target = paragraph.part.relate_to(_legal(span.link), RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
        run.element.addprevious(link := OxmlElement("w:hyperlink", {qn("r:id"): target}))
        link.append(run.element)


class _Writer:
    def __init__(self, title: str, page_mm: tuple[float, float]) -> None:
        self.document = docx.Document()
        self._lists: dict[int, tuple[int, str]] = {}  # by depth: the open list's id, and the marker that continues it
        self._last_list_id = 100  # past the template's own
        facts = self.document.core_properties
        facts.title = _legal(title)[:255]
        facts.author = facts.comments = ""
        facts.created = facts.modified = datetime.now(UTC)
        section = self.document.sections[0]
        section.page_width, section.page_height = map(Mm, page_mm)
        section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(24)
        self._add_styles()

    def _add_styles(self) -> None:
        styles = self.document.styles
        styles["Normal"].font.name = "Calibri"
        styles["Normal"].paragraph_format.space_after = Pt(8)
        link = styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER)
        link.font.color.rgb = RGBColor.from_string(PRINT_COLOURS["name"])
        link.font.underline = True
        code = styles.add_style("Code", WD_STYLE_TYPE.PARAGRAPH)
        code.font.name = _MONO
        code.font.size = Pt(9.5)
        code.element.get_or_add_pPr().append(_element("shd", val="clear", color="auto", fill="F4F2EF"))
        code.paragraph_format.line_spacing = 1
        cell = styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
        cell.base_style = styles["Normal"]
        cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(2)

    def _new_list(self, level: int, marker: str) -> int:
        """Each list has a definition of its own, or Word would count on from the list before."""
        self._last_list_id += 1
        start, form, text = (
            (marker[:-1], "decimal", f"%{level + 1}.") if marker.endswith(".") else (1, "bullet", marker)
        )
        indent = f'<w:ind w:left="{(level + 1) * _INDENT_PT * 20}" w:hanging="{_INDENT_PT * 20}"/>'
        look = f'<w:start w:val="{start}"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/><w:pPr>{indent}</w:pPr>'
        levels = "".join(f'<w:lvl w:ilvl="{one}">{look if one == level else ""}</w:lvl>' for one in range(level + 1))
        numbering = self.document.part.numbering_part.element
        numbering.insert(0, _element("abstractNum", levels, abstractNumId=self._last_list_id))
        numbering.append(_element("num", f'<w:abstractNumId w:val="{self._last_list_id}"/>', numId=self._last_list_id))
        return self._last_list_id

    def _item(self, block: Paragraph) -> WordParagraph:
        depth = block.place.lists
        level = min(depth, _LIST_LEVELS) - 1
        list_id, expected = self._lists.get(depth, (0, ""))
        if block.marker != expected:
            list_id = self._new_list(level, block.marker)
        self._lists[depth] = list_id, f"{int(block.marker[:-1]) + 1}." if block.marker.endswith(".") else block.marker
        paragraph = self.document.add_paragraph(style="List Paragraph")
        numbered = paragraph._p.get_or_add_pPr().get_or_add_numPr()
        numbered.get_or_add_ilvl().val = level
        numbered.get_or_add_numId().val = list_id
        return paragraph

    def _paragraph(self, block: Printed, style: str | None) -> WordParagraph:
        paragraph = self.document.add_paragraph(style=style)
        if depth := block.place.lists + block.place.quotes:
            paragraph.paragraph_format.left_indent = Pt(depth * _INDENT_PT)
        return paragraph

    def _prose(self, block: Paragraph) -> None:
        style = f"Heading {block.heading}" if block.heading else "Quote" if block.place.quotes else None
        paragraph = self._item(block) if block.marker else self._paragraph(block, style)
        if is_right_to_left(block.spans):
            paragraph._p.get_or_add_pPr().insert_element_before(_element("bidi"), "w:spacing", "w:ind", "w:jc")
        self._write(paragraph, block.spans)

    @staticmethod
    def _write(paragraph: WordParagraph, spans: Spans, *, is_title: bool = False) -> None:
        for span in spans:
            _add_span(paragraph, span, is_title=is_title)

    def _table(self, block: TableRows) -> None:
        table = self.document.add_table(0, len(block.aligns), "Table Grid")
        for number, cells in enumerate(block.rows):
            row = table.add_row()
            if not number:
                row._tr.get_or_add_trPr().append(_element("tblHeader"))
            for cell, spans, align in zip(row.cells, cells, block.aligns, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = "TableText"  # by its id, since a name is looked up among all styles each time
                paragraph.alignment = _ALIGNS.get(align)
                self._write(paragraph, spans, is_title=not number)
        self.document.add_paragraph(style="Table Text")  # or Word would join it to a table that follows

    def add(self, block: Printed) -> None:
        self._lists = {depth: one for depth, one in self._lists.items() if depth <= block.place.lists}
        match block:
            case Paragraph():
                self._prose(block)
            case CodeLine():
                self._write(self._paragraph(block, "Code"), block.spans)
            case TableRows():
                self._table(block)
            case Formula():
                self._write(self._paragraph(block, "Code"), (Span(block.tex),))
            case Figure():
                paragraph = self._paragraph(block, None)
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
                _add_figure(paragraph, block)
            case _:
                line = '<w:bottom w:val="single" w:sz="6" w:color="BBBBBB"/>'
                self.document.add_paragraph()._p.get_or_add_pPr().append(_element("pBdr", line))


def as_word(title: str, blocks: Iterable[Printed], page_mm: tuple[float, float]) -> bytes:
    writer = _Writer(title, page_mm)
    for block in blocks:
        writer.add(block)
    writer.document.save(file := io.BytesIO())
    return file.getvalue()
