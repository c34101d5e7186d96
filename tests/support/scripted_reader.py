"""A stand-in for a model that reads files: it tells each side request by its instructions, and plays its part."""

import json
import re

from support.serving import chunk


class ScriptedReader:
    """A script for `ScriptedServer`. It chooses the action that has `action` in it, and writes `queries` in turn."""

    def __init__(self, server, action="A fact", queries=("SELECT 1",), columns=("total",)):
        self._server = server
        self.action, self.queries, self.columns = action, list(queries), columns
        self.language = "?"
        self.before_note = lambda: None
        server.script, server.scripts_routing = self, True

    def _answer(self, instructions, text):
        if "which language" in text:
            return self.language
        if "route" in instructions:
            return next((line[0] for line in text.splitlines() if line[1:3] == ". " and self.action in line), "?")
        if "SQLite" in instructions:
            return f"```sql\n{self.queries.pop(0) if self.queries[1:] else self.queries[0]};\n```"
        if "notes" in instructions:
            self.before_note()
            return " ".join(dict.fromkeys(re.findall(r"\w+ hall", text))) or "NOTHING"
        if "plan a table" in instructions:
            return json.dumps(self.columns)
        if "JSON object" in instructions:
            found = {name: re.search(f"{name}: (.*)", text, re.IGNORECASE) for name in self.columns}
            return json.dumps({name: value[1] if value else "made up" for name, value in found.items()})
        return "Done."

    def __iter__(self):
        messages = self._server.seen[-1][0]["messages"]
        instructions = messages[0]["content"] if messages[0]["role"] == "system" else ""
        yield chunk("stop", content=self._answer(instructions, messages[-1]["content"]))

    def asked(self, instructions):
        """Return the last turn of each request whose instructions have these words."""
        requests = (body["messages"] for body, _ in self._server.seen)
        return [
            one[-1]["content"] for one in requests if one[0]["role"] == "system" and instructions in one[0]["content"]
        ]

    @property
    def prompt(self):
        """The last turn of the latest request."""
        return self._server.seen[-1][0]["messages"][-1]["content"]
