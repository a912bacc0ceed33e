"""The commands that a page of the docs gives."""

import re
import subprocess
from pathlib import Path


def code_blocks(page, language):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def documented_commands(page):
    """Bash expands the loops; this `gazeline` only prints its arguments."""
    script = "\n".join(code_blocks(page, "sh"))
    printed = subprocess.check_output(["bash", "-euc", f'gazeline() {{ echo "$@"; }}\n{script}'], text=True)
    return [line.split() for line in printed.splitlines()]
