"""The stream structure that the Responses and Messages APIs share."""

from abc import ABC, abstractmethod

from benchtask.simulator.apis.openai import encode_event
from benchtask.simulator.generation import Generation


class BlockResponseBuilder(ABC):
    """Streams a block of reasoning and a block of text, each between a start and an end event."""

    def __init__(self, generation: Generation, *, model: str, response_id: str) -> None:
        self._generation = generation
        self._model = model
        self._response_id = response_id

    @abstractmethod
    def _encode_start(self) -> bytes: ...

    @abstractmethod
    def _encode_block_start(self, index: int, is_reasoning: bool) -> bytes: ...

    @abstractmethod
    def _encode_delta(self, index: int, is_reasoning: bool, text: str) -> bytes: ...

    @abstractmethod
    def _encode_block_end(self, index: int, is_reasoning: bool) -> bytes: ...

    @abstractmethod
    def _encode_end(self) -> bytes: ...

    def _list_blocks(self) -> list[bool]:
        """Return, for each block of the output, whether it is reasoning."""
        last_index = len(self._generation.output_words) - 1
        return list(dict.fromkeys(map(self._generation.is_reasoning, (0, last_index))))

    def encode_token_events(self, token_index: int) -> bytes:
        generation = self._generation
        is_reasoning = generation.is_reasoning(token_index)
        index = 1 if generation.reasoning_token_count and not is_reasoning else 0
        events = b""
        if token_index == 0:
            events = self._encode_start() + self._encode_block_start(0, is_reasoning)
        elif token_index == generation.reasoning_token_count:
            events = self._encode_block_end(0, is_reasoning=True)
            events += self._encode_block_start(index, is_reasoning=False)
        text = f" {generation.output_words[token_index]}"
        return events + self._encode_delta(index, is_reasoning, text)

    def encode_final_events(self) -> bytes:
        blocks = self._list_blocks()
        return self._encode_block_end(len(blocks) - 1, blocks[-1]) + self._encode_end()


def encode_named_event(name: str, /, **fields: object) -> bytes:
    return f"event: {name}\n".encode() + encode_event({"type": name, **fields})
