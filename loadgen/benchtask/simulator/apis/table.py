"""Maps each API to its handler."""

from benchtask.simulator.apis.base import ApiHandler
from benchtask.simulator.apis.chat import ChatHandler
from benchtask.simulator.apis.completions import CompletionsHandler
from benchtask.simulator.apis.messages import MessagesHandler
from benchtask.simulator.apis.pooling import EmbeddingsHandler, RerankHandler
from benchtask.simulator.apis.responses import ResponsesHandler
from benchtask.spec.target import ApiType

API_HANDLERS: dict[ApiType, ApiHandler] = {
    ApiType.COMPLETIONS: CompletionsHandler(),
    ApiType.CHAT: ChatHandler(),
    ApiType.RESPONSES: ResponsesHandler(),
    ApiType.MESSAGES: MessagesHandler(),
    ApiType.EMBEDDINGS: EmbeddingsHandler(),
    ApiType.RERANK: RerankHandler(),
}
