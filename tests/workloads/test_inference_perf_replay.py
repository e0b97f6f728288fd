"""The translation of inference-perf's traces, sessions and images."""

import pytest
import yaml

from tests.support.workloads import resolve_workload
from tests.workloads.test_inference_perf import get_translation_error, translate_config

TRACE = {"file": "trace.csv", "format": "AzurePublicDataset"}
CHAT = {"type": "chat"}


def make_session_config(stages, data_type="otel_trace_replay", **settings):
    return {
        "api": CHAT,
        "load": {"type": "trace_session_replay", "stages": stages},
        "data": {"type": data_type, data_type: {"trace_files": ["a.json"]} | settings},
    }


def make_image_config(image, **data):
    return {"api": CHAT, "data": {"type": "synthetic", "multimodal": {"image": image}} | data}


def test_trace_replay_follows_timestamps_in_each_stage():
    stages = [{"rate": 1, "duration": 30}] * 2
    spec, _ = translate_config(
        load={"type": "trace_replay", "trace": TRACE, "stages": stages},
        data={"type": "random", "trace": TRACE},
    )
    assert spec["workload"] == {"trace": {"source": {"path": "trace.csv"}}}
    assert spec["stages"] == [{"speedup": 1, "pauseSeconds": 1}, {"speedup": 1}]


def test_session_replay_becomes_concurrency_stage_with_capped_waits():
    config = make_session_config([{"concurrent_sessions": 3}], include_errors=False)
    spec, notices = translate_config(**config)
    assert spec["workload"] == {
        "trace": {"source": {"path": "a.json"}, "format": "otel", "maxGapSeconds": 15}
    }
    assert spec["stages"] == [{"concurrency": 3}]
    assert "f.yaml: ignored: include_errors." in notices


def test_num_sessions_selects_sessions_of_weka_trace(tmp_path):
    for number in range(3):
        requests = [
            {"t": seconds, "type": "n", "in": 64, "out": 5, "hash_ids": [1]} for seconds in (0, 99)
        ]
        session = f'{{"id": "{number}", "block_size": 64, "requests": {requests}}}'
        (tmp_path / f"{number}.json").write_text(session.replace("'", '"'))
    config = make_session_config(
        [{"concurrent_sessions": 0, "num_sessions": 2}],
        "weka_trace_replay",
        trace_files=[],
        trace_directory=str(tmp_path),
        trace_idle_gap_cap_seconds=4,
    )
    task = resolve_workload({"inferencePerf": {"inline": yaml.safe_dump(config)}}, stages=None)
    assert task.plan.requests_per_instance == [4]
    assert task.plan.trace_extent.duration_seconds == 4
    assert [stage.concurrency for stage in task.plan.stages] == [2]


def test_images_keep_inference_perf_distributions_and_output_length():
    image = {
        "count": {"type": "uniform", "min": 1, "max": 3},
        "resolutions": [
            {"resolution": "720p", "weight": 3},
            {"resolution": {"width": 100, "height": 50}},
        ],
    }
    spec, notices = translate_config(**make_image_config(image, output_distribution={}))
    images = {
        "countDistribution": {"type": "uniform", "min": 1, "max": 3, "shift": 0.5},
        "sizes": [{"width": 1280, "height": 720, "weight": 3}, {"width": 100, "height": 50}],
    }
    assert spec["workload"] == {
        "fixedLength": [{"inputTokens": 100, "outputTokens": 30, "images": images}]
    }
    assert any("ignores output_distribution" in notice for notice in notices)


def test_image_section_without_count_sends_no_image():
    spec, _ = translate_config(**make_image_config({"resolutions": "4k"}))
    assert spec["workload"] == {"fixedLength": [{"inputTokens": 100, "outputTokens": 30}]}


@pytest.mark.parametrize(
    ("config", "expected_message"),
    [
        ({"data": {"type": "random", "trace": TRACE}}, "must be trace_replay"),
        ({"load": {"type": "trace_replay", "stages": [{}]}}, "needs data.trace"),
        (make_session_config([{"concurrent_sessions": 1}] * 2), "the same num_sessions"),
        (make_session_config([{"concurrent_sessions": 0}]), "needs num_sessions"),
        (make_session_config([{"concurrent_sessions": 2, "session_rate": 1}]), "session_rate"),
        (make_session_config([{}], trace_files=["a", "b"]), "one file in trace_files"),
        (make_session_config([{}], hf_dataset_path="a/b"), "download the trace"),
        (make_session_config([{}], filter="lambda x: x"), "otel_trace_replay.filter"),
        (make_image_config({"count": {}}, type="shared_prefix"), "other than synthetic"),
        (make_image_config({}, multimodal={"video": {"count": {}}}), "multimodal.video"),
    ],
)
def test_load_that_cannot_be_reproduced_is_rejected(config, expected_message):
    assert expected_message in get_translation_error(**config)
