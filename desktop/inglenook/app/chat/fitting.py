"""A context grows before anything of a chat is left out or cut."""

from inglenook.app.prompt import tool_results
from inglenook.app.prompt.compose import Conversation, Prompt, compose
from inglenook.app.runtime.chat_models import OpenModel
from inglenook.base.tasks import Task
from inglenook.conversation.parts import ToolResultPart
from inglenook.inference.trimming import longest_prompt


def fitted_prompt(conversation: Conversation, model: OpenModel, task: Task) -> Prompt:
    prompt = compose(conversation, model, model.context)
    account = prompt.account
    limit = longest_prompt(model.context, conversation.options.max_tokens)
    if account.partial_files and model.longest_context > model.context:
        account = compose(conversation, model, model.longest_context).account
    gains_files = len(account.whole_files) > len(prompt.account.whole_files)
    if (account.left_out or account.needed_tokens > limit or gains_files) and model.grow(account.needed_tokens, task):
        return compose(conversation, model, model.context)
    return prompt


def fitted_result(result: ToolResultPart, conversation: Conversation, model: OpenModel, task: Task) -> ToolResultPart:
    request = fitted_prompt(conversation, model, task).request
    needed = tool_results.tokens_needed_for(result, request, model)
    if needed > longest_prompt(model.context, request.max_tokens):
        model.grow(needed, task)
    return tool_results.fitted(result, request, model)
