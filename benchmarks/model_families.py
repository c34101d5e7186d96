"""Inglenook beside llama-server on every chat template in llama.cpp's source: the same prompts, and the same replies.

Each template writes a reply with reasoning, text and calls. A scripted model then says it to both servers.
Arguments are parts of the names of the templates to run.
"""

import itertools
import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2

from common import open_app, peer, row, running, scratch
from engine_source import engine_source
from inglenook.conversation.message import Message
from inglenook.conversation.parts import ToolCallPart, parts_of
from inglenook.engine.llama.bridge import BridgeError, SessionInputs
from inglenook.engine.llama.prefix import shared_length
from inglenook.engine.prompt import sandbox, traits
from inglenook.engine.prompt.reply_format import Thinking
from inglenook.engine.prompt.turns import message_json
from inglenook.server.bodies import read_body
from inglenook.server.dialects.openai.bodies import ChatBody
from inglenook.server.dialects.openai.translate import chat_requests
from support.asking import engine_with
from support.scripted import BOS, split_at, write_scripted
from support.serving import serving
from support.shapes import write_tiny
from support.worker import free_port

Json = dict[str, Any]
EOS = "<|eos|>"
MARKER = re.compile(r'<\|"\|>|<[|｜/]?[\w:|▁-]+[|｜]?>|\[/?[A-Z_]{4,}\]|\[e~\[')
# No real token holds both the start of a call and its arguments. And Solar's grammar in llama.cpp demands <|calls|>
# but forbids its token, which ends a turn, so that has to be spelt out.
_TOKEN_BREAK = re.compile(r"(?<=weather)(?=.)|(?<=<\|calls)", re.S)
# Some templates open the next reply even when they are asked not to.
_NEXT_TURN = re.compile(r"(<\|begin\|>assistant|<｜Assistant｜>(<think>\n)?)\Z")
QUESTION, THOUGHT, ANSWER, NOTE = "Is it cold in Oslo?", "They ask how it is.", "It is 3 °C there.", "I will look."
PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "Its name"},
        "days": {"type": "integer", "description": "How far ahead"},
    },
    "required": ["city", "days"],
}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "The forecast", "parameters": PARAMETERS}}]
CALLS = (
    ToolCallPart("weather", {"city": "Oslo", "days": 14}, "call00001"),
    ToolCallPart("weather", {"city": "Tromsø", "days": 10}, "call00002"),
)
ASKED = [{"role": "user", "content": QUESTION}]
CALLED = {
    "id": "call00001",
    "type": "function",
    "function": {"name": "weather", "arguments": '{"city":"Oslo","days":14}'},
}
WITH_RESULT = [
    {"role": "system", "content": "Answer in one sentence."},
    *ASKED,
    {"role": "assistant", "content": "", "reasoning_content": THOUGHT, "tool_calls": [CALLED]},
    {"role": "tool", "tool_call_id": "call00001", "name": "weather", "content": "Sleet, 3 °C"},
]
PLAIN_CHAT = [*WITH_RESULT[:2], {"role": "assistant", "content": ANSWER}, {"role": "user", "content": "And Bergen?"}]

_PYTHON_CALL = 'I will look.<|tool_call_start|>[weather(city="Oslo", days=14)]<|tool_call_end|>'
# These templates do not write a reply as their models do.
OWN_SCRIPTS = {
    ("LFM2-8B-A1B", "calls"): _PYTHON_CALL,
    ("LFM2.5-Instruct", "calls"): _PYTHON_CALL,
    ("tencent-Hy3", "answer"): ANSWER,
    ("unsloth-mistral-Devstral-Small-2507", "answer"): ANSWER,
    ("meetkai-functionary-medium-v3.2", "calls"): 'weather\n{"city": "Oslo", "days": 14}',
    ("llama-cpp-rwkv-world", "answer"): ANSWER,
    ("CohereForAI-c4ai-command-r-plus-tool_use", "answer"): ANSWER,
    ("CohereForAI-c4ai-command-r-plus-tool_use", "calls"): (
        'Action:\n```json\n[{"tool_name": "weather", "parameters": {"city": "Oslo", "days": 14}}]```'
    ),
    ("llama-cpp-deepseek-r1", "calls"): (
        f"{THOUGHT}</think><｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>weather\n"
        '```json\n{"city": "Oslo", "days": 14}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>'
    ),
}


class Family:
    """A template, and the replies that it would have its model write."""

    def __init__(self, file: Path) -> None:
        self.name = file.stem
        self.text = file.read_text("utf-8")
        self._source = sandbox.TemplateSource(self.text, BOS, EOS)
        self.traits = traits.examine(self._source)

    def _facts(self, tools: list[Json], *replies: Message) -> Any:
        chat = [*ASKED, *map(message_json, replies)]
        inputs = SessionInputs(chat, tools, add_generation_prompt=not replies, variables={"preserve_reasoning": True})
        return sandbox.render(self._source, inputs)

    def _after_prompt(self, tools: list[Json], reply: Message) -> str:
        prompt, whole = (self._facts(tools, *replies).prompt.partition(QUESTION)[2] for replies in ((), (reply,)))
        shared = shared_length(prompt, whole)
        start = next(
            (found.start() for found in MARKER.finditer(whole) if found.start() < shared < found.end()), shared
        )
        written = whole[start:]
        thinking = Thinking.of(self._facts(tools), self.traits, None)
        if THOUGHT not in written and (thinking.is_open or thinking.may_open):  # it drops a finished turn's reasoning
            answer = written.rpartition(thinking.style.closer)[2] if thinking.style.closer != "<|end|>" else written
            lead = thinking.written(Message("assistant", parts_of("\0", THOUGHT))).removesuffix("\0")
            written = lead + answer.lstrip().removeprefix(thinking.before_answer)
        return written

    def _written(self, tools: list[Json], reply: Message) -> str:
        if own := OWN_SCRIPTS.get((self.name, "calls" if tools else "answer")):
            return own
        written = _NEXT_TURN.sub("", self._after_prompt(tools, reply)).removesuffix(EOS)
        if 0 <= written.find("Oslo") < written.find(NOTE):
            written = written.partition(NOTE)[0]  # Gemma 4 writes a turn's text after its calls and their results
        # What ends a turn of plain text is the end-of-turn token, which a server does not show to its parser.
        ending = _NEXT_TURN.sub("", self._after_prompt([], Message("assistant", parts_of(ANSWER)))).partition(ANSWER)[2]
        for end in (
            *MARKER.findall(ending)[-1:],
            "<|call|>",
            "<|content_model_end_sampling|>",
            "<|eom_id|>",
            "<|tool_response>",
            "<|end_of_msg|>",
        ):
            if written.rstrip().endswith(end):
                return written.rstrip().removesuffix(end)
        return written

    def write(self, path: Path, tools: list[Json], reply: Message, *, repeats_markers: bool) -> Path:
        """Write a model that says the reply.

        Unless it `repeats_markers`, it spells each out from its second use on, and none is a control token.
        """
        written, prompt = self._written(tools, reply), self._facts(tools).prompt
        markers = set(MARKER.findall(self.text + written + prompt))
        control = {marker for marker in markers if repeats_markers and re.match(r"<\|\w+\|>|\[", marker)}
        last = split_at(markers | {EOS}, prompt)[-1]
        pieces: list[str] = []
        for piece in split_at(markers | {EOS}, written):
            is_new_marker = piece in markers and piece not in (last, *pieces)
            if repeats_markers or not pieces or is_new_marker or pieces[-1] in markers:
                pieces.append(piece)
            else:
                pieces[-1] += piece
        pieces = [part for piece in pieces for part in _TOKEN_BREAK.split(piece, maxsplit=1)]
        vocabulary = {"control": sorted(control), "user_defined": sorted(markers - control), "end": EOS}
        return write_scripted(path, pieces, self.text, after=last if last in markers else last[-1], **vocabulary)


@contextmanager
def client(address: str) -> Iterator[httpx2.Client]:
    with httpx2.Client(base_url=address, trust_env=False, timeout=60) as http:
        yield http


@contextmanager
def llama_server(model: Path) -> Iterator[httpx2.Client]:
    port = free_port()
    command = peer("llama-server"), "-m", model, "--port", port, "-c", 16384, "-t", 1, "-np", 1, "--no-warmup"
    with running(*command, port=port) as process, client(f"http://127.0.0.1:{port}") as http:
        while process.poll() is None and http.get("/health").status_code != 200:
            time.sleep(0.02)
        yield http
        process.kill()  # it takes a second to end politely


def _reading(reasoning: str, text: str, calls: list[list[str]]) -> tuple[str, str, list[Any]]:
    with suppress(ValueError):
        calls = [[name, json.loads(arguments)] for name, arguments in calls]
    return reasoning, text, calls


def readings(http: httpx2.Client, route: str, body: Json) -> list[Any]:
    """Return the reasoning, the text and the calls of the reply: whole, and then streamed."""
    body = {**body, "temperature": 0, "max_tokens": 200}
    whole = http.post(route, json=body).json()
    if "error" in whole:
        return [whole["error"]["message"]] * 2
    lines = http.post(route, json={**body, "stream": True}).text.splitlines()
    chunks = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
    deltas = [choice["delta"] for chunk in chunks for choice in chunk.get("choices", ())]
    results = []
    for parts in ([whole["choices"][0]["message"]], deltas):
        calls: dict[int, list[str]] = {}
        for number, call in enumerate(call for part in parts for call in part.get("tool_calls") or ()):
            so_far = calls.setdefault(call.get("index", number), ["", ""])
            so_far[0] += call["function"].get("name", "")
            so_far[1] += call["function"].get("arguments", "")
        reasoning, text = ("".join(part.get(key) or "" for part in parts) for key in ("reasoning_content", "content"))
        results.append(_reading(reasoning, text, list(calls.values())))
    return results


def _found(reading: Any) -> list[str]:
    if isinstance(reading, str):
        return []
    reasoning, text, calls = reading
    is_meant = calls and calls == [[call.name, call.arguments] for call in CALLS[: len(calls)]]
    found = {"reasoning": THOUGHT in reasoning, "text": text.strip() in (ANSWER, NOTE)}
    return [
        part
        for part, is_there in (found | {f"{len(calls)} {'call' if len(calls) == 1 else 'calls'}": is_meant}).items()
        if is_there
    ]


def compare_reply(family: Family, tools: list[Json], folder: Path, app: Any, ours: httpx2.Client) -> tuple[str, Path]:
    """A scripted model can lose its place among repeated markers. Simpler scripts follow until the peer reads one."""
    counts = (2, 1) if tools and family.traits.parallel_calls else (len(tools),)
    for count, repeats_markers in itertools.product(counts, (True, False)):
        reply = Message("assistant", (*parts_of(NOTE if tools else ANSWER, THOUGHT), *CALLS[:count]))
        path = folder / f"{family.name}-{count}-{repeats_markers}.gguf"
        model = family.write(path, tools, reply, repeats_markers=repeats_markers)
        body = {"model": path.stem, "messages": ASKED, **({"tools": tools} if tools else {})}
        with llama_server(model) as theirs:
            peers = readings(theirs, "/v1/chat/completions", body)
        if any(("call" if tools else "text") in part for part in _found(peers[0])):
            break
    app.library.add_file(model)
    own = readings(ours, "chat/completions", body)
    app.library.remove_folder(str(model))
    if own == peers and _found(own[0]):
        return f"same: {', '.join(_found(own[0]))}", model
    print(f"{path.stem}\n  ours   {own}\n  theirs {peers}", file=sys.stderr)
    if own == peers:
        return "same, but not what was meant", model
    return "llama-server fails" if isinstance(peers[0], str) else "DIFFERENT", model


_TOOL_DESCRIPTION = TOOLS[0]["function"]["description"]


def compare_prompts(model: Path) -> list[str]:
    results = []
    with engine_with(model, context=16384, threads=1) as engine, llama_server(model) as theirs:
        for body in ({"messages": PLAIN_CHAT}, {"messages": WITH_RESULT, "tools": TOOLS}):
            (request,) = chat_requests(read_body(body, ChatBody, lambda _: None))
            own = engine.info.prompter.build(request).tokens
            prompt = theirs.post("/apply-template", json=body).json().get("prompt")
            if prompt is None:
                results.append("llama-server fails")
                continue
            tokens = theirs.post("/tokenize", json={"content": prompt, "add_special": True}).json()["tokens"]
            if own == tokens:
                results.append("same")
            elif "tools" in body and _TOOL_DESCRIPTION not in prompt and _adds_tools(theirs, own):
                results.append("we add the tools")
            else:
                text = theirs.post("/detokenize", json={"tokens": own}).json()["content"]
                print(f"{model.stem}\n  ours   {text!r}\n  theirs {prompt!r}", file=sys.stderr)
                results.append("DIFFERENT")
    return results


def _adds_tools(theirs: httpx2.Client, tokens: list[int]) -> bool:
    return _TOOL_DESCRIPTION in theirs.post("/detokenize", json={"tokens": tokens}).json()["content"]


def compare(file: Path, folder: Path, app: Any, ours: httpx2.Client) -> list[str]:
    family = Family(file)
    capabilities = family.traits.capabilities
    answer, model = compare_reply(family, [], folder, app, ours)
    if family.traits.has_calls:
        calls = compare_reply(family, TOOLS, folder, app, ours)[0]
    else:
        calls = "its own" if capabilities.tools else "taught"
    # The scripted model has a byte-level vocabulary with the family's markers. This one is SentencePiece, with a BOS.
    tiny = write_tiny(folder / f"{file.stem}.gguf", template=family.text)
    both = zip(compare_prompts(model), compare_prompts(tiny), strict=True)
    prompts = [" / ".join(dict.fromkeys(results)) for results in both]
    thinking = {(True, True): "switch", (True, False): "yes"}.get((capabilities.thinks, capabilities.switches_thinking))
    return [thinking or "", *prompts, answer, calls]


def main() -> None:
    row("Template", "Thinks", "Prompt", "Prompt with tools", "Answer", "Calls")
    row(*["---"] * 6)
    files = sorted((engine_source() / "models" / "templates").glob("*.jinja"), key=lambda file: file.name.lower())
    wanted = [file for file in files if any(part in file.name for part in sys.argv[1:] or [""])]
    with (
        scratch() as folder,
        open_app(folder / "home", context=16384, threads=1) as app,
        serving(app) as address,
        client(address) as ours,
    ):
        for file in wanted:
            try:
                row(file.stem, *compare(file, folder, app, ours))
            except BridgeError as refusal:
                row(file.stem, "", f"not for chat: {refusal}", "", "", "")


if __name__ == "__main__":
    main()
