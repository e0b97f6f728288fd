"""Tests of the error messages that are stored in step metrics."""

from benchtask.collectors.failures import redact_prompt
from benchtask.spec.load import Stage
from tests.support.executor_harness import run_stage
from tests.support.scripted_server import build_response


def test_redact_prompt_removes_prompt_quoted_by_server():
    def quote_prompt(request):
        request.send(build_response(400, {"detail": f"bad input: {request.body['prompt']}"}))

    outcome = run_stage(quote_prompt, Stage(concurrency=1, requests=1))
    assert redact_prompt(outcome.contexts[0]) == "bad input: [the prompt]"
