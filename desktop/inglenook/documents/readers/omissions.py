"""What a reader met in a file and could not keep."""

from dataclasses import dataclass, field

from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.documents.document import pictures_left_out

_NAMES_SHOWN = 20


@dataclass
class Omissions:
    pictures: int = 0
    charts: int = 0
    objects: int = 0  # other programs' files, controls, and frames of other pages
    recordings: int = 0
    symbols: int = 0
    fields: int = 0
    formulas: int = 0
    has_deletions: bool = False
    has_macros: bool = False
    has_phonetic_guides: bool = False
    attachments: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # whole sentences

    def sentences(self) -> tuple[str, ...]:
        said = [*self.others, *pictures_left_out(self.pictures)]
        if self.charts:
            said.append(tr("Its charts are left out."))
        if count := self.objects:
            said.append(
                tr_plural("{count} embedded object is left out.", "{count} embedded objects are left out.", count)
            )
        if count := self.recordings:
            said.append(
                tr_plural("{count} sound or video is left out.", "{count} sounds or videos are left out.", count)
            )
        if count := self.symbols:
            said.append(
                tr_plural(
                    "{count} symbol of a picture font is left out, and � stands in its place.",
                    "{count} symbols of picture fonts are left out, and � stands in their places.",
                    count,
                )
            )
        if count := self.fields:
            said.append(
                tr_plural(
                    "{count} field was saved without its value, and is left out.",
                    "{count} fields were saved without their values, and are left out.",
                    count,
                )
            )
        if self.formulas:
            said.append(tr("Some formulas have no result yet. Open the file in Excel, and save it."))
        if self.has_deletions:
            said.append(tr("Its tracked changes are read as accepted, so deleted text is left out."))
        if self.has_macros:
            said.append(tr("Its macros are left out."))
        if self.has_phonetic_guides:
            said.append(tr("Its phonetic guides are left out."))
        if self.attachments:
            distinct = list(dict.fromkeys(self.attachments))
            names = joined(", ", (*distinct[:_NAMES_SHOWN], "…" if distinct[_NAMES_SHOWN:] else ""))
            said.append(tr("Its attachments are left out: {names}.", names=names))
        return tuple(dict.fromkeys(said))
