"""The inputs from which a request source is created."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from benchtask.planning.load import InstanceLoad
from benchtask.planning.shard import Shard
from benchtask.spec.load import Stage
from benchtask.spec.target import ApiType

_SESSION_ID_BYTES = 16

# The repr() of these strings is part of the seed keys, so an enum would change the prompts.
type RequestPhase = Literal["measured", "ramp", "warmup"]


@dataclass(frozen=True, kw_only=True)
class WorkloadContext:
    """Identifies a shard, a step and a phase. All random values are functions of these fields."""

    run_id: str
    """Unique to the run even if `seed` is pinned, and equal on all instances."""
    seed: int
    shard: Shard
    target_index: int
    point_index: int
    step_number: int
    stage_index: int
    """Seeds the lengths instead of `step_number`, so that all targets get the same lengths."""
    phase: RequestPhase
    api: ApiType
    context_limit: int | None
    request_limit: int | None = None
    """The number of requests that the instance will send, if that is known."""
    model: str | None = None
    """The target's `model` field. If it is None, a dataset row may specify a model."""
    search_load: InstanceLoad | None = None
    """The load of this shard, if a search chose the step."""
    may_ignore_cache_salt: bool = False
    """True unless the preflight showed that `cache_salt` isolates the server's cache."""
    honors_media_uuid: bool = False
    stage: Stage | None = None

    def has_first_use(self, *, is_new_in_each_step: bool = False) -> bool:
        """Return whether this shard counts the cache miss of a text that all shards send.

        Shards do not know which of them sends it first, so the miss is attributed to shard 0.
        There is none if an earlier step or the ramp has sent the text.
        """
        has_ramp = bool(self.stage and self.stage.ramp_seconds)
        is_new = is_new_in_each_step or self.stage_index == 0
        return is_new and not has_ramp and self.shard.index == 0

    def create_session_id(self, *session_key: object) -> str:
        """Return a hexadecimal id that is unique to `session_key` in this run, step and phase."""
        key = (self.run_id, self.seed, self.step_number, self.phase, session_key)
        return hashlib.blake2b(repr(key).encode(), digest_size=_SESSION_ID_BYTES).hexdigest()
