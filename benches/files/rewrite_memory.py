"""Usage: rewrite_memory.py BINARY [BYTES_PER_LINE]

Changes every line of a 60 MiB file with each tool. Prints the process's peak memory, and how long it
takes to exit when it is interrupted in the middle of the same call.
"""

import signal
import sys
import time
from pathlib import Path

from driver import Toolyard

WIDTH = int(sys.argv[2]) if len(sys.argv) > 2 else 64


def lines(mib, word, sign=""):
    return "".join(f"{sign}{word}{n:0{WIDTH - 4}}\n" for n in range((mib << 20) // WIDTH))


def patch(body):
    return {"patch": f"*** Begin Patch\n{body}*** End Patch"}


# A hunk holds the old lines and the new, so it cannot rewrite more than half of 64 MiB.
CASES = [
    ("Edit", 60, lambda: {"file_path": "a", "old_string": "old", "new_string": "new", "replace_all": True}),
    ("Write", 60, lambda: {"file_path": "a", "content": lines(60, "new")}),
    ("ApplyPatch", 60, lambda: patch("*** Delete File: a\n*** Add File: a\n" + lines(60, "new", "+"))),
    ("ApplyPatch", 30, lambda: patch("*** Update File: a\n" + lines(30, "old", "-") + lines(30, "new", "+"))),
]


def prepare(toolyard, mib):
    (toolyard.folder / "a").write_text(lines(mib, "old"))
    toolyard.call("Read", file_path="a", limit=1)


for tool, mib, make_input in CASES:
    arguments = make_input()
    with Toolyard(sys.argv[1]) as toolyard:
        prepare(toolyard, mib)
        start = time.monotonic()
        done, text = toolyard.call(tool, **arguments)
        seconds = time.monotonic() - start
        status = Path(f"/proc/{toolyard.process.pid}/status").read_text()
        peak = int(status.split("VmHWM:")[1].split()[0]) >> 10
        right = done and (toolyard.folder / "a").read_text() == lines(mib, "new")
    with Toolyard(sys.argv[1]) as toolyard:
        prepare(toolyard, mib)
        toolyard.send(tool, **arguments)
        time.sleep(seconds / 2)
        toolyard.process.send_signal(signal.SIGINT)
        start = time.monotonic()
        toolyard.process.wait()
        stopped = time.monotonic() - start
    print(f"{tool}, {mib} MiB: {peak} MiB, {seconds:.1f} s, stops in {stopped:.2f} s.", "Right." if right else text[:200])
