"""Where the binary under test and the programs around it are."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("WEIR_BINARY", ROOT / ".build/release/weir")).absolute()
TOOLS = Path(os.environ.get("WEIR_TOOLS", ROOT / ".build/tools")).absolute()
CORPUS = ROOT.parent / "shared/corpus"


def tool(name: str) -> str:
    """The path of a program: the copy that make unpacked, or else the machine's."""
    found = shutil.which(name, path=TOOLS / "bin") or shutil.which(name)
    if found is None:
        raise FileNotFoundError(f"{name} is missing; deploy/dev/provide.sh fetches it")
    return found
