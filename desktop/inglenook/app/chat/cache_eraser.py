"""Taking out of the chat cache what a chat has lost: a message, a project's instructions, a memory."""

from collections.abc import Callable, Collection

from inglenook.config.settings import Settings, SettingsFile
from inglenook.engine.kv.saved_states import StateFolder


def _default_prompts(settings: Settings) -> tuple[str, ...]:
    return settings.system_prompt, *settings.model_prompts.values()


class CacheEraser:
    def __init__(self, states: StateFolder, settings: SettingsFile, running: Callable[[], dict[int, str]]) -> None:
        """`running` gives the cache's name for the chat of each running reply, by the reply's id."""
        self._states = states
        self._running = running
        self._outdated_replies: dict[int, str] = {}  # those of them that still send what has been lost
        self._default_prompts = _default_prompts(settings.current)
        self._has_lost_default_prompt = False
        settings.changed.subscribe(self._follow_default_prompts)

    def _follow_default_prompts(self, settings: Settings) -> None:
        before = self._default_prompts
        self._default_prompts = now = _default_prompts(settings)
        if not all(any(new.startswith(old) for new in now) for old in before):
            self._has_lost_default_prompt = True

    def outdate(self, chats: Collection[str]) -> None:
        """An empty name stands for every chat."""
        if "" in chats:
            self._outdate_all()
            return
        self._outdated_replies.update({reply: chat for reply, chat in self._running().items() if chat in chats})
        self._states.outdate(chats)

    def outdate_default_prompts(self) -> None:
        """Any chat's KV state may begin with a default system prompt that the user has since taken back."""
        if self._has_lost_default_prompt:
            self._has_lost_default_prompt = False
            self._outdate_all()

    def _outdate_all(self) -> None:
        self._outdated_replies.update(self._running())
        self._states.outdate_all()

    def reply_ended(self, reply_id: int) -> None:
        if chat := self._outdated_replies.pop(reply_id, None):
            self._states.outdate([chat])
