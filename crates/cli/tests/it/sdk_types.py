"""Checks request bodies against the vendors' own types.

Stdin is a JSON list of [protocol, body]. Stdout is a JSON list with null for each valid body, and
the fault for any other. An unknown field is a fault.
"""

import collections.abc
import functools
import json
import sys
import types
import warnings
from typing import Any, Literal, Union

import llguidance
from anthropic.types import message_create_params as messages
from anthropic.types.beta import message_create_params as beta_messages
from google.genai import types as gemini
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses
from typing_extensions import Annotated, NotRequired, Required, get_args, get_origin, get_type_hints, is_typeddict


@functools.cache
def fields_of(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def check(value: Any, kind: Any, place: str) -> None:
    """pydantic reads the libraries' `Iterable` fields lazily, and so would not look inside them."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        check(value, arguments[0], place)
    elif origin in (Union, types.UnionType):
        faults = []
        for choice in arguments:
            try:
                return check(value, choice, place)
            except ValueError as fault:
                faults.append(str(fault))
        raise ValueError(max(faults, key=lambda fault: fault.split(":")[0].count(".")))
    elif origin is Literal:
        expect(value in arguments, place, f"{value!r} is not one of {arguments}")
    elif is_typeddict(kind):
        expect(isinstance(value, dict), place, "not an object")
        fields = fields_of(kind)
        for name, field in fields.items():
            expect(name in value or get_origin(field) is not Required, place, f"{name} is missing")
        for name, inner in value.items():
            expect(name in fields, f"{place}.{name}", "unknown field")
            check(inner, fields[name], f"{place}.{name}")
    elif origin is dict:
        expect(isinstance(value, dict), place, "not an object")
        for name, inner in value.items():
            check(inner, arguments[1], f"{place}.{name}")
    elif origin in (list, collections.abc.Iterable) or "Sequence" in str(origin):
        expect(isinstance(value, list), place, "not a list")
        for index, inner in enumerate(value):
            check(inner, arguments[0], f"{place}.{index}")
    elif kind is not Any:
        expect(isinstance(value, (int, float) if kind is float else origin or kind), place, f"not {kind}")


def expect(holds: bool, place: str, fault: str) -> None:
    if not holds:
        raise ValueError(f"{place}: {fault}")


def check_gemini(body: dict[str, Any]) -> None:
    lists = {"contents": gemini.Content, "tools": gemini.Tool}
    objects = {"systemInstruction": gemini.Content, "generationConfig": gemini.GenerationConfig}
    for name, value in body.items():
        expect(name in lists or name in objects, name, "unknown field")
        for item in value if name in lists else [value]:
            # The library only warns of an unknown name in an enum.
            with warnings.catch_warnings(action="error"):
                (lists | objects)[name].model_validate_json(json.dumps(item))


def check_grammars(body: dict[str, Any]) -> None:
    """OpenAI holds a free-form tool to its grammar with LLGuidance."""
    for tool in body.get("tools", []):
        if "format" in tool:
            grammar = llguidance.LLMatcher.grammar_from_lark(tool["format"]["definition"])
            fault = llguidance.LLMatcher.validate_grammar(grammar)
            expect(not fault, tool["name"], fault)


def fault_of(protocol: str, body: dict[str, Any]) -> str | None:
    try:
        if protocol == "gemini":
            check_gemini(body)
        elif protocol == "anthropic":
            library = beta_messages if "block_binding" in body.get("thinking", {}) else messages
            check(body, library.MessageCreateParamsStreaming, "body")
        elif protocol == "openai":
            check(body, chat.CompletionCreateParamsStreaming, "body")
        else:
            check(body, responses.ResponseCreateParamsStreaming, "body")
            check_grammars(body)
    except (ValueError, UserWarning) as fault:
        return str(fault)
    return None


json.dump([fault_of(protocol, body) for protocol, body in json.load(sys.stdin)], sys.stdout)
