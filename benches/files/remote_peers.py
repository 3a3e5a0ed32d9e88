"""Times SWE-ReX and deepagents for the `remote` benchmark, and prints the medians as JSON.

Usage: remote_peers.py PORT TOKEN SAMPLES TREE, with SWE-ReX's server behind PORT.
"""

import asyncio
import json
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox
from swerex.runtime.abstract import Command, ReadFileRequest, WriteFileRequest
from swerex.runtime.remote import RemoteRuntime

# Each kind of work, and a text that its answer must hold.
Work = dict[str, tuple[Callable[[], Awaitable[object]], str]]


class Sandbox(BaseSandbox):
    """deepagents has no link of its own, so this gives it one request for each command."""

    def __init__(self, runtime: RemoteRuntime) -> None:
        self._runtime = runtime

    @property
    def id(self) -> str:
        return "benchmark"

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        done = await self._runtime.execute(Command(command=["bash", "-c", command]))
        return ExecuteResponse(output=done.stdout + done.stderr, exit_code=done.exit_code)

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        raise NotImplementedError("the benchmark is asynchronous")

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        raise NotImplementedError("the benchmark uploads nothing")

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        raise NotImplementedError("the benchmark downloads nothing")


def next_edit(file: Path) -> tuple[str, str]:
    return ("left", "right") if file.read_text().startswith("left") else ("right", "left")


def swe_rex(runtime: RemoteRuntime, tree: Path) -> Work:
    def read(name: str) -> Awaitable[object]:
        return runtime.read_file(ReadFileRequest(path=str(tree / name)))

    def run(*words: str) -> Awaitable[object]:
        return runtime.execute(Command(command=list(words), cwd=str(tree)))

    async def edit() -> str:
        file = tree / "edited.txt"
        text = (await runtime.read_file(ReadFileRequest(path=str(file)))).content
        await runtime.write_file(WriteFileRequest(path=str(file), content=text.replace(*next_edit(file))))
        return text

    return {
        "read": (lambda: read("0.txt"), "lazy dog"),
        "ten reads": (lambda: asyncio.gather(*(read(f"{n}.txt") for n in range(10))), "lazy dog"),
        "edit": (edit, "lazy dog"),
        "grep": (lambda: run("grep", "-rn", "needle", "."), "1800.py"),
        "glob": (lambda: run("find", ".", "-name", "*.py"), "1800.py"),
        "command": (lambda: run("bash", "-c", "echo done"), "done"),
    }


def deepagents(sandbox: Sandbox, tree: Path) -> Work:
    edited = tree / "edited.txt"
    return {
        "read": (lambda: sandbox.aread(f"{tree}/0.txt"), "lazy dog"),
        "ten reads": (lambda: asyncio.gather(*(sandbox.aread(f"{tree}/{n}.txt") for n in range(10))), "lazy dog"),
        "edit": (lambda: sandbox.aedit(str(edited), *next_edit(edited)), "occurrences=1"),
        "grep": (lambda: sandbox.agrep("needle", str(tree)), "1800.py"),
        "glob": (lambda: sandbox.aglob("**/*.py", str(tree)), "1800.py"),
        "command": (lambda: sandbox.aexecute("echo done"), "done"),
    }


async def medians(work: Work, samples: int) -> dict[str, float]:
    found = {}
    for name, (do, expected) in work.items():
        times = []
        for _ in range(samples):
            started = time.perf_counter()
            answer = await do()
            times.append((time.perf_counter() - started) * 1000)
            if expected not in repr(answer):
                raise SystemExit(f"{name} gave {answer!r}")
        found[name] = statistics.median(times)
    return found


async def main(port: int, token: str, samples: int, tree: Path) -> None:
    runtime = RemoteRuntime(host="http://127.0.0.1", port=port, auth_token=token, timeout=10)
    await runtime.wait_until_alive(timeout=60)
    peers = {"SWE-ReX": swe_rex(runtime, tree), "deepagents": deepagents(Sandbox(runtime), tree)}
    print(json.dumps({peer: await medians(work, samples) for peer, work in peers.items()}))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), Path(sys.argv[4])))
