"""The checks of one response."""

import json

import pytest

from benchtask.checks.answers import check_constraint, check_containment, find_leak
from benchtask.checks.canary_codes import create_code, find_codes
from benchtask.checks.constraints import SchemaError, find_constraint, validate_constraint

SCHEMA = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
CHAT_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in "ab"
]


def get_reason(body, answer="", tool_calls=()):
    calls = [{"function": {"name": name, "arguments": text}} for name, text in tool_calls]
    mismatch = check_constraint(find_constraint(body), answer, calls)
    return mismatch and mismatch.reason


@pytest.mark.parametrize(
    "body",
    [
        {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}},
        {"response_format": {"type": "json_object", "schema": SCHEMA}},
        {"text": {"format": {"type": "json_schema", "schema": SCHEMA}}},
        {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
        {"structured_outputs": {"json": SCHEMA}},
        {"structured_outputs": {"json": json.dumps(SCHEMA)}},
        {"guided_json": SCHEMA},
        {"json_schema": SCHEMA},
    ],
)
def test_schema_is_checked_in_every_request_format(body):
    assert get_reason(body, ' {"age": 3}\n') is None
    assert get_reason(body, '{"age": "3"}') == "SchemaViolation"
    assert get_reason(body, '{"age": 3} and more') == "InvalidJson"


@pytest.mark.parametrize(
    "body",
    [
        {"tools": CHAT_TOOLS, "tool_choice": {"type": "function", "function": {"name": "a"}}},
        {
            "tools": [{"type": "function", "name": name, "parameters": SCHEMA} for name in "ab"],
            "tool_choice": {"type": "function", "name": "a"},
        },
        {
            "tools": [{"name": name, "input_schema": SCHEMA} for name in "ab"],
            "tool_choice": {"type": "tool", "name": "a"},
        },
    ],
)
def test_named_tool_call_is_checked_in_every_request_format(body):
    valid_call = ("a", '{"age": 3}')
    assert get_reason(body, tool_calls=[valid_call]) is None
    assert get_reason(body, '{"age": 3}') == "MissingToolCall"
    assert get_reason(body, tool_calls=[("b", '{"age": 3}')]) == "WrongTool"
    assert get_reason(body, tool_calls=[valid_call, ("a", "")]) == "SchemaViolation"


def test_optional_tools_and_plain_text_have_no_constraint():
    assert find_constraint({"tools": CHAT_TOOLS, "tool_choice": "auto"}) is None
    assert find_constraint({"response_format": {"type": "text"}}) is None
    required = {"tools": CHAT_TOOLS, "tool_choice": "required"}
    assert get_reason(required, tool_calls=[("b", '{"age": 3}')]) is None


def test_external_references_are_rejected_and_not_fetched(tmp_path, simulator):
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(SCHEMA))
    # Both locations have a valid schema, so a validator that fetched them would compile.
    for uri in path.as_uri(), f"{simulator()}/version":
        with pytest.raises(SchemaError, match="schema of the response is invalid"):
            validate_constraint({"guided_json": {"$ref": uri}})
    assert validate_constraint({"guided_json": {"$ref": "#/$defs/a", "$defs": {"a": SCHEMA}}})


@pytest.mark.parametrize("schema", [{"type": "text"}, "{", 5, {"pattern": "("}, '"text"'])
def test_invalid_schema_is_rejected(schema):
    with pytest.raises(SchemaError):
        validate_constraint({"guided_json": schema})


@pytest.mark.parametrize(
    ("answer", "expected_texts", "is_correct"),
    [
        ("It is NEW\n York.", ["New York"], True),
        ("Paris", ["London", "paris"], True),
        ("It is 142, no, 42.", ["42"], True),
        ("42.00", ["42"], True),
        ("142, 420, 42.5, 0.42, 42,000 or -42", ["42"], False),
        ("-42", ["42"], False),
        ("See pages 40-42", ["42"], True),
        ("It is -1,200.", ["-1200"], True),
        ("I know: yes, not often", ["No"], False),
        ("C, because", ["B"], False),
        ("(B)", ["B"], True),
        ("B, because a dog is a mammal", ["A"], False),
        ("A dog is a mammal. A cat too, so B", ["A"], False),
        ("I think it is H", ["I"], False),
        ("I'd say B, e.g. for a C-section", ["D", "E", "C", "I"], False),
        ("A", ["A"], True),
        ("a", ["A"], True),
        ("A is correct", ["A"], True),
        ("A\nthe dog is a mammal", ["A"], True),
        ("Answer: **A**. A dog is a mammal", ["A"], True),
        ("Option A fits best", ["A"], True),
        ('{"choice": "a"}', ["A"], True),
        ("答案是A。", ["A"], True),
        ("首都是北京市", ["北京"], True),
        ("", ["a"], False),
    ],
)
def test_containment(answer, expected_texts, is_correct):
    assert (check_containment(answer, expected_texts) is None) == is_correct


def test_only_a_valid_code_from_outside_the_prompt_is_a_leak():
    own_code, other_code = create_code("own"), create_code("other")
    assert find_leak(f"{own_code} x{other_code.lower()}f", own_code, [own_code]).reason == "Leak"
    assert find_leak(own_code, own_code, [own_code]) is None
    assert find_leak(other_code, [{"role": "user", "content": other_code}], []) is None
    for index, character in enumerate(own_code):
        replacement = "1" if character == "0" else "0"
        assert find_codes(own_code[:index] + replacement + own_code[index + 1 :]) == []
