import json

import pytest

from benchtask.apis.adapters import ADAPTERS
from benchtask.apis.encoder import RequestEncoder
from benchtask.apis.options import ApiOptions
from benchtask.apis.token_budget import choose_max_tokens
from benchtask.spec.target import ApiType
from benchtask.transport.config import ClientConfig
from benchtask.workloads.request_source import RequestInput


@pytest.mark.parametrize(
    ("prompt", "context_limit", "expected"),
    [
        ("x" * 92, 1000, 900),
        ("x" * 1568, 1000, 450),
        ("x" * 4000, 1000, 1000),
        ([7] * 900, 1000, 100),
        ("x" * 92, None, 4096),
    ],
    ids=["short", "long", "over the limit", "token ids", "no limit"],
)
def test_choose_max_tokens_fits_remaining_context(prompt, context_limit, expected):
    assert choose_max_tokens(prompt, context_limit, tokens_per_byte=0.25) == expected


@pytest.mark.parametrize(("row_model", "expected"), [("other", "other"), ("sql", "base:sql")])
def test_encoder_sends_row_model_instead_of_default(row_model, expected):
    options = ApiOptions(model="base", api=ApiType.CHAT, model_aliases={"sql": "base:sql"})
    encoder = RequestEncoder(ClientConfig("http://h/v1"), options, "run", keep_text=False)
    payload = encoder.encode_request(
        RequestInput(request_index=0, prompt="hi", extra_body={"model": row_model})
    ).payload
    assert json.loads(payload.partition(b"\r\n\r\n")[2])["model"] == expected


@pytest.mark.parametrize("api", ApiType)
def test_encoder_uses_route_of_each_api(api):
    encoder = RequestEncoder(
        ClientConfig("http://h/v1"), ApiOptions(model="m", api=api), "run", keep_text=False
    )
    payload = encoder.encode_request(RequestInput(request_index=0, prompt="hi")).payload
    assert payload.startswith(f"POST /v1{ADAPTERS[api].route} HTTP/1.1".encode())
