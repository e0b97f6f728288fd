"""Translates the replay of a trace or of recorded sessions to a `trace` workload."""

from collections.abc import Iterator

from benchtask.spec.source import Source
from benchtask.spec.yaml_loader import Document
from benchtask.workloads.inference_perf.config import Config, Load, SessionReplay, WekaReplay
from benchtask.workloads.inference_perf.data import Fields, resolve_relative_source

SESSION_LOAD_TYPE = "trace_session_replay"
TRACE_LOAD_TYPE = "trace_replay"
TRANSLATED_SESSION_KEYS = {
    "trace_directory",
    "trace_files",
    "max_wait_ms",
    "trace_idle_gap_cap_seconds",
}
_STAGES_KEYS = ("load", "stages")


def translate_replay(config: Config, source: Source, document: Document) -> Fields | None:
    """Return the fields of `spec.workload`, or None if the file replays nothing."""
    data = config.data
    _check_load_type(config, document)
    if replay := data.session_replay:
        return {"trace": _translate_sessions(config, replay, source, document)}
    if not data.trace:
        return None
    if data.type != "random":
        raise document.make_error(("data", "trace"), "needs data.type random")
    if config.load.trace and config.load.trace.file != data.trace.file:
        raise document.make_error(("load", "trace", "file"), "must equal data.trace.file")
    return {"trace": {"source": resolve_relative_source(source, data.trace.file)}}


def _check_load_type(config: Config, document: Document) -> None:
    """A task's search has removed `load.type` and `load.stages`, and works with any data."""
    load = config.load
    for load_type, has_data, data_description in (
        (SESSION_LOAD_TYPE, config.data.session_replay, "an otel or weka trace replay as data"),
        (TRACE_LOAD_TYPE, config.data.trace, "data.trace"),
    ):
        if load.type == load_type and not has_data:
            raise document.make_error(("load", "type"), f"{load_type} needs {data_description}")
        if has_data and load.type != load_type and (load.stages or load.sweep):
            message = f"must be {load_type} with {data_description}"
            raise document.make_error(("load", "type"), message)


def _translate_sessions(
    config: Config, replay: SessionReplay, source: Source, document: Document
) -> Fields:
    paths = [*replay.trace_files, *filter(None, [replay.trace_directory])]
    if len(paths) != 1:
        raise document.make_error(
            ("data", config.data.type),
            "needs either trace_directory or one file in trace_files. "
            "Put several files in one directory",
        )
    max_gap_seconds = replay.max_wait_ms / 1000
    if isinstance(replay, WekaReplay):
        max_gap_seconds = min(max_gap_seconds, replay.trace_idle_gap_cap_seconds)
    return {
        "source": resolve_relative_source(source, paths[0]),
        "format": config.data.type.removesuffix("_trace_replay"),
        "maxGapSeconds": max_gap_seconds,
        "maxSessions": _get_session_count(config.load, document),
    }


def _get_session_count(load: Load, document: Document) -> int | None:
    """Return the number of sessions in each stage, or None for all of the trace's."""
    counts = [stage.num_sessions for stage in load.stages]
    if len(counts) > 1 and (None in counts or len(set(counts)) > 1):
        raise document.make_error(
            _STAGES_KEYS,
            "needs the same num_sessions in each stage, because all stages replay one selection",
        )
    return next(iter(counts), None)


def translate_replay_stage(load: Load, index: int, document: Document) -> Fields:
    stage = load.stages[index]
    if load.type == TRACE_LOAD_TYPE:  # inference-perf ignores the stage's rate and duration.
        return {"speedup": 1}
    keys = (*_STAGES_KEYS, index)
    if stage.session_rate:
        raise document.make_error(
            (*keys, "session_rate"), "is not supported: a rate counts requests, not sessions"
        )
    if stage.concurrent_sessions is None:
        raise document.make_error(keys, "needs concurrent_sessions")
    concurrency = stage.concurrent_sessions or stage.num_sessions
    if not concurrency:
        raise document.make_error(keys, "needs num_sessions if concurrent_sessions is 0")
    return {"concurrency": min(concurrency, stage.num_sessions or concurrency)}


def list_replay_notices(config: Config) -> Iterator[str]:
    if config.load.type == TRACE_LOAD_TYPE:
        yield "as in inference-perf, each stage replays the whole trace, whatever its rate."
    if config.load.type == SESSION_LOAD_TYPE:
        yield (
            "concurrent_sessions limits the requests in flight, so the parallel calls of a "
            "session share those slots. Sessions are taken in recorded order, not shuffled."
        )
