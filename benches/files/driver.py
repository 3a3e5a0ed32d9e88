"""Runs `toolyard exec` in an empty folder, with an empty home, for the scripts beside this one."""

import json
import subprocess
import tempfile
from pathlib import Path


class Toolyard:
    def __init__(self, binary):
        self._root = tempfile.TemporaryDirectory()
        root = Path(self._root.name)
        self.folder = root / "work"
        self.folder.mkdir()
        options = ["--permission-mode=acceptEdits", "--enable=apply-patch", f"--state-dir={root}/state"]
        self.process = subprocess.Popen(
            [Path(binary).resolve(), "exec", *options],
            cwd=self.folder,
            env={"HOME": str(root)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._calls = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait()
        self._root.cleanup()

    def send(self, tool, **arguments):
        self._calls += 1
        call = {"type": "tool_use", "id": f"call_{self._calls}", "name": tool, "input": arguments}
        self.process.stdin.write(json.dumps([call]).encode() + b"\n")
        self.process.stdin.flush()

    def call(self, tool, **arguments):
        """Whether the call succeeded, and its text."""
        self.send(tool, **arguments)
        result = json.loads(self.process.stdout.readline())["content"][0]
        return not result["is_error"], "\n".join(block.get("text", "") for block in result["content"])
