"""A saved email, or a web page that was saved in the same format."""

from email import message_from_bytes, policy

from inglenook.documents.document import Document
from inglenook.documents.readers.web_page import read_html

_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def read_mail(data: bytes) -> Document:
    mail = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=policy.default)
    pieces = ["\n".join(f"{name}: {mail[name]}" for name in _HEADERS if mail[name])]
    body = mail.get_body(("plain", "html"))
    if body:
        text = body.get_content(errors="replace").replace("\r\n", "\n")
        pieces.append(read_html(text).pages[0] if body.get_content_subtype() == "html" else text)
    names = []
    for part in mail.iter_attachments():
        if part.get_content_type() == "message/rfc822":
            forwarded = read_mail(part.get_content().as_bytes())
            pieces.append(f"Attached message:\n{forwarded.pages[0]}")
        else:
            names.append(part.get_filename() or part.get_content_type())
    left_out = (f"Its attachments are left out: {', '.join(names[:20])}.",) if names else ()
    return Document(("\n\n".join(piece.strip() for piece in pieces if piece.strip()),), left_out=left_out)
