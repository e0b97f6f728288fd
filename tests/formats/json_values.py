"""Compares stored JSON data with the data that a loaded model dumps."""


def flatten_json(value, path=""):
    """Return the scalars and empty containers of a JSON value by their paths."""
    if not isinstance(value, dict | list) or not value:
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    leaves = {}
    for key, child in children:
        leaves |= flatten_json(child, f"{path}.{key}")
    return leaves


def assert_values_preserved(stored_data, dumped_data):
    """Assert that `dumped_data` has every key and value of `stored_data`. It may have new keys."""
    expected = flatten_json(stored_data)
    actual = flatten_json(dumped_data)
    assert {path: actual[path] for path in expected if path in actual} == expected
