import os
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import yaml
from typer.testing import CliRunner

import gazeline
from gazeline.cli.app import app

ROOT = Path(__file__).parents[1]


def test_the_version_is_the_same_everywhere():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"gazeline {gazeline.__version__}\n")
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == gazeline.__version__
    assert (ROOT / "CHANGELOG.md").read_text("utf-8").startswith(f"# Changelog\n\n## {gazeline.__version__}\n")


def test_the_face_networks_are_installed_with_their_licence():
    folder = Path(gazeline.__file__).parent / "faces" / "networks"
    assert len(list(folder.glob("*.tflite"))) == 4
    assert "Apache License" in (folder / "LICENSE").read_text("utf-8")


def test_imports_run_one_way():
    package, sorter = Path(gazeline.__file__).parent, TopologicalSorter()
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        sorter.add(own, *set(re.findall(r"(?:from|import) gazeline\.(\w+)", path.read_text("utf-8"))) - {own})
    order = list(sorter.static_order())  # raises at a cycle
    assert order.index("geometry") < order.index("estimation") < order.index("cli")


def test_a_legacy_encoding_does_not_stop_the_command():
    program = "import gazeline.cli.app as cli; cli.app = lambda: print('5\\xb0'); cli.main()"
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).strip() == rb"5\xb0"
