"""The imports, the declared dependencies and the image's constraints must agree."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parent.parent


def parse_package_names(requirements):
    return {
        re.split("[<>=]", requirement)[0].lower().replace("_", "-") for requirement in requirements
    }


PROJECT = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
DECLARED_PACKAGES = parse_package_names(
    PROJECT["dependencies"] + PROJECT["optional-dependencies"]["operator"]
)


def test_declared_dependencies_match_imports():
    source_paths = [
        *REPOSITORY_ROOT.glob("loadgen/**/*.py"),
        *REPOSITORY_ROOT.glob("operator/**/*.py"),
    ]
    source = "".join(path.read_text() for path in source_paths)
    imported_modules = {
        *re.findall(r"(?m)^ *(?:lazy )?import (\w+)", source),
        *re.findall(r"(?m)^ *(?:lazy )?from (\w+)[\w.]* import ", source),
        *re.findall(r'\bfiles\("(\w+)', source),
    }
    imported_modules -= {*sys.stdlib_module_names, "benchtask", "benchtask_operator"}
    # `arro3` is a namespace package, of which only `arro3.io` is imported.
    packages = packages_distributions() | {"arro3": ["arro3-io"]}
    assert (
        parse_package_names(packages[module][0] for module in imported_modules) == DECLARED_PACKAGES
    )


def test_constraints_pin_every_dependency():
    assert (
        DECLARED_PACKAGES
        - parse_package_names((REPOSITORY_ROOT / "constraints.txt").read_text().splitlines())
        == set()
    )
