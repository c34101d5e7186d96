"""Word's fields (ECMA-376, part 1, 17.16). Most are saved with their results. Word draws the others itself."""

import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from inglenook.documents.readers.check_boxes import TICKED, UNTICKED
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.package import attribute, descendants, is_on, local_name
from inglenook.documents.readers.symbols import from_symbol_font

# These show nothing of the text, or only what belongs to the printed page.
_SHOW_NO_TEXT = {
    *("", "ADDIN", "ADVANCE", "ASK", "FORMTEXT", "INCLUDEPICTURE", "NEXT", "NEXTIF", "NUMPAGES", "PAGE", "PRINT"),
    *("PRIVATE", "RD", "SECTIONPAGES", "SET", "SHAPE", "SKIPIF", "TA", "TC", "XE"),
}
_SYMBOL_CODE = re.compile(r"0x([\da-fA-F]{1,4})|(\d{1,5})")


@dataclass
class Field:
    begin: Element  # it holds the state of a form's field
    instruction: list[str] = field(default_factory=list)
    is_in_result: bool = False
    has_result: bool = False


def _settings(begin: Element) -> dict[str, str]:
    return {
        local_name(one.tag): attribute(one, "val") or "1" for one in descendants(begin, "checked", "default", "result")
    }


def _chosen_entry(begin: Element) -> str:
    settings = _settings(begin)
    entries = {str(at): attribute(entry, "val") for at, entry in enumerate(descendants(begin, "listEntry"))}
    return entries.get(settings.get("result", settings.get("default", "0")), "")


def symbol_field(arguments: str, omissions: Omissions) -> str:
    code = _SYMBOL_CODE.match(arguments)
    if not code:
        return arguments[:1]
    number = int(code[1], 16) if code[1] else int(code[2])
    font = re.search(r'\\f\s*(?:"([^"]*)"|(\S+))', arguments)
    letter = chr(number) if number >= ord(" ") and not 0xD800 <= number < 0xE000 else " "
    return from_symbol_font(letter, (font[1] or font[2] or "") if font and "\\u" not in arguments else "", omissions)


def drawn_value(ended: Field, omissions: Omissions) -> str:
    """Return what Word shows for a field that has no saved result."""
    instruction = "".join(ended.instruction).strip()
    name, _, arguments = instruction.partition(" ")
    arguments = arguments.strip()
    match name.upper():
        case "FORMCHECKBOX":
            settings = _settings(ended.begin)
            return TICKED if is_on(settings.get("checked", settings.get("default"))) else UNTICKED
        case "FORMDROPDOWN":
            return _chosen_entry(ended.begin)
        case "SYMBOL":
            return symbol_field(arguments, omissions)
        case "MACROBUTTON" | "GOTOBUTTON":
            return arguments.partition(" ")[2]
        case "EQ":  # an equation of old versions, such as EQ \f(1,2) for a half
            return instruction
        case other if other not in _SHOW_NO_TEXT and not ended.is_in_result:
            is_hidden_counter = other == "SEQ" and "\\h" in arguments
            omissions.fields += not is_hidden_counter
    return ""
