"""A Jupyter notebook: its prose, its code, and what the code printed."""

from typing import Any

import msgspec
from msgspec import Struct

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.documents.document import Document, pictures_left_out

Lines = str | list[str]


class _Output(Struct):
    text: Lines = ""
    data: dict[str, Any] = {}
    ename: str = ""
    evalue: str = ""


class _Cell(Struct):
    cell_type: str
    source: Lines = ""
    outputs: list[_Output] = []
    attachments: dict[str, Any] | None = None


class _Notebook(Struct):
    cells: list[_Cell]


def read_notebook(text: str, name: str) -> Document:
    try:
        notebook = msgspec.json.decode(text, type=_Notebook)
    except msgspec.DecodeError as error:
        raise UserError(
            tr(
                "{name} is not a whole notebook ({error}). Open it in Jupyter, and save it again.",
                name=name,
                error=error,
            )
        ) from None
    pieces = []
    pictures = 0
    for cell in notebook.cells:
        source = "".join(cell.source).rstrip()
        pieces.append(f"```\n{source}\n```" if source and cell.cell_type == "code" else source)
        pictures += len(cell.attachments or ())
        for output in cell.outputs:
            pictures += any(kind.startswith("image/") for kind in output.data)
            shown = output.text or output.data.get("text/markdown") or output.data.get("text/plain") or ""
            printed = f"{output.ename}: {output.evalue}" if output.ename else "".join(shown).rstrip()
            pieces.append(printed and f"Output:\n{printed}")
    return Document(("\n\n".join(filter(None, pieces)),), left_out=pictures_left_out(pictures))
