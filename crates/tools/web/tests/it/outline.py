"""Prints the headings and code blocks of each page's main content, as JSON, using Python's own HTML parser."""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}


class Outline(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[list[str]] = []
        self.main = ""
        self.depth = 0
        self.within = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.break_line(tag)
        if not self.depth and (tag == "main" or ("role", "main") in attrs):
            self.main = tag
        self.depth += tag == self.main
        if self.depth and not self.within and (tag == "pre" or tag in HEADINGS):
            self.within = tag
            self.found.append([tag, ""])

    def handle_endtag(self, tag: str) -> None:
        self.break_line(tag)
        if tag == self.within:
            self.within = ""
        if tag == self.main:
            self.depth -= 1
            self.main = self.main if self.depth else ""

    def break_line(self, tag: str) -> None:
        """A browser shows a block inside <pre> on lines of its own."""
        if self.within and tag in ("div", "details", "summary") and not self.found[-1][1].endswith("\n"):
            self.found[-1][1] += "\n"

    def handle_data(self, data: str) -> None:
        if self.within:
            self.found[-1][1] += data


def outline(path: str) -> list[list[str]]:
    parser = Outline()
    parser.feed(Path(path).read_text(encoding="utf-8"))
    return parser.found


json.dump([outline(path) for path in sys.argv[1:]], sys.stdout)
