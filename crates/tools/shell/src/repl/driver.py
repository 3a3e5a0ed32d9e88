"""Runs each request from descriptor 3, then prints its marker and `+` or `-` for the outcome."""

import sys

# A project's own `json.py` or `token.py` must not stand in for the modules needed here.
sys.path[:] = [folder for folder in sys.path if folder]

import ast
import itertools
import json
import linecache
import os
import signal
import traceback
import types

MAY_AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
IS_COROUTINE = 0x80

running = False
loop = None


def interrupt(_signal: int, _frame: object) -> None:
    if running:
        raise KeyboardInterrupt


def run(code: types.CodeType, scope: "dict[str, object]") -> None:
    global loop
    result = eval(code, scope)
    if code.co_flags & IS_COROUTINE:
        # One loop for all calls, since connections and locks belong to theirs.
        loop = loop or __import__("asyncio").new_event_loop()
        task = loop.create_task(result)
        try:
            loop.run_until_complete(task)
        finally:
            task.cancel()


def execute(code: str, name: str, scope: "dict[str, object]") -> None:
    linecache.cache[name] = (len(code), None, (code + "\n").splitlines(True), name)
    tree = compile(code, name, "exec", ast.PyCF_ONLY_AST)
    shown = [tree.body.pop()] if tree.body and isinstance(tree.body[-1], ast.Expr) else []
    statements = compile(tree, name, "exec", MAY_AWAIT)
    value = compile(ast.Interactive(shown), name, "single", MAY_AWAIT)
    run(statements, scope)
    run(value, scope)


def report(error: BaseException) -> None:
    summary = traceback.TracebackException.from_exception(error)
    frames = itertools.dropwhile(lambda it: not it.filename.startswith("<input "), summary.stack)
    summary.stack[:] = [frame for frame in frames if frame.filename != "<string>"]
    sys.__stderr__.write("".join(summary.format()))


def serve() -> None:
    global running
    os.set_inheritable(3, False)
    requests, markers, server = open(3, "rb"), os.dup(1), os.getpid()
    signal.signal(signal.SIGINT, interrupt)
    main = types.ModuleType("__main__")
    driver, sys.modules["__main__"] = sys.modules["__main__"], main
    sys.modules["__driver__"] = driver
    sys.path.insert(0, "")
    for number, line in enumerate(filter(bytes.strip, requests)):
        request, outcome = json.loads(line), "+"
        try:
            try:
                running = True
                execute(request["code"], f"<input {number}>", vars(main))
            finally:
                running = False
        except SystemExit as leaving:
            # A script's `main` and argparse end this way, and must not cost the variables.
            if os.getpid() != server:
                raise
            if leaving.code:
                outcome = "-"
                report(leaving)
        except BaseException as error:
            outcome = "-"
            report(error)
        if os.getpid() != server:
            os._exit(0)
        os.write(markers, (request["marker"] + outcome).encode())


serve()
