"""The dispatch table from each API to its adapter."""

from benchtask.apis.base import ApiAdapter
from benchtask.apis.chat import ChatAdapter
from benchtask.apis.completions import CompletionsAdapter
from benchtask.apis.messages.adapter import MessagesAdapter
from benchtask.apis.pooling import EmbeddingsAdapter, RerankAdapter
from benchtask.apis.responses.adapter import ResponsesAdapter
from benchtask.spec.target import ApiType

ADAPTERS: dict[ApiType, type[ApiAdapter]] = {
    ApiType.COMPLETIONS: CompletionsAdapter,
    ApiType.CHAT: ChatAdapter,
    ApiType.RESPONSES: ResponsesAdapter,
    ApiType.MESSAGES: MessagesAdapter,
    ApiType.EMBEDDINGS: EmbeddingsAdapter,
    ApiType.RERANK: RerankAdapter,
}
