import os
import subprocess
import sys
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


def test_a_legacy_encoding_does_not_stop_the_command():
    program = "import gazeline.cli.app as cli; cli.app = lambda: print('5\\xb0'); cli.main()"
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).strip() == rb"5\xb0"
