"""Package.swift against the sources."""

import json
import re
import subprocess

from harness import ROOT


def test_every_target_lists_the_modules_that_it_imports(tmp_path):
    """Code is inlined across modules, so leaving one out gives a stale binary after an edit."""
    command = ["swift", "package", "--scratch-path", tmp_path, "dump-package"]
    targets = json.loads(subprocess.check_output(command, cwd=ROOT))["targets"]
    modules = {target["name"] for target in targets if target["type"] != "system"}
    unlisted = {}
    for target in targets:
        home = "Tests" if target["type"] == "test" else "Sources"
        folder = ROOT / (target.get("path") or f"{home}/{target['name']}")
        text = "".join(path.read_text() for path in folder.rglob("*.swift"))
        listed = {kind[0] for entry in target["dependencies"] for kind in entry.values()}
        if missing := set(re.findall(r"\bimport (\w+)", text)) & modules - listed:
            unlisted[target["name"]] = missing
    assert len(modules) > 10
    assert unlisted == {}
