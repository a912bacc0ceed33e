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
