"""Usage: legacy_edits.py BINARY

Adds a comment to small files in legacy encodings, and counts the edits that were right, refused and
corrupting. The comments are the translated messages of the programs in /usr/share/locale.
"""

import gettext
import random
import re
import sys
from collections import Counter
from pathlib import Path

from driver import Toolyard

FILES = 100
WORD = re.compile(r"\w+")
LANGUAGES = {
    "gbk": ["zh_CN"],
    "big5": ["zh_TW"],
    "cp932": ["ja"],
    "euc_jp": ["ja"],
    "euc_kr": ["ko"],
    "cp1251": ["ru", "uk", "bg"],
    "koi8_r": ["ru"],
    "cp1253": ["el"],
    "cp1250": ["pl", "cs", "hu", "hr"],
    "iso8859_2": ["pl", "cs", "hu", "hr"],
    "cp1254": ["tr"],
    "cp1257": ["lt", "et"],
    "cp1252": ["fr", "de", "es", "pt_BR", "it", "sv", "da", "fi"],
}


def messages(language, encoding):
    found = set()
    for path in Path("/usr/share/locale", language, "LC_MESSAGES").glob("*.mo"):
        if path.name.startswith("iso"):  # Lists of foreign names.
            continue
        try:
            with path.open("rb") as file:
                found.update(gettext.GNUTranslations(file)._catalog.values())
        except (ValueError, IndexError):
            continue
    fits = lambda text: text.encode(encoding, "replace").decode(encoding) == text
    return sorted(text for text in found if text.isprintable() and not text.isascii() and fits(text))


def samples(encoding):
    """The size of each file, the comments that it has, and the one to add."""
    chance = random.Random(1)
    texts = [messages(language, encoding) for language in LANGUAGES[encoding]]
    words = [sorted({word for text in pool for word in WORD.findall(text) if not word.isascii()}) for pool in texts]
    words = [[word for word in pool if len(word.encode(encoding)) <= 8] for pool in words]
    lines = [[text for text in pool if len(text) <= 80] for pool in texts]
    for size, count, pools in ("word", 1, words), ("line", 1, lines), ("ten", 10, lines):
        for number in range(FILES):
            *comments, added = chance.sample(pools[number % len(pools)], count + 1)
            yield size, "".join(f"int n; // {comment}\n" for comment in comments), f"// {added}\n"


def outcome(toolyard, encoding, text, added):
    file = toolyard.folder / "a.c"
    before = f"START\n{text}".encode(encoding)
    file.write_bytes(before)
    toolyard.call("Read", file_path="a.c")
    done, _ = toolyard.call("Edit", file_path="a.c", old_string="START\n", new_string=f"START\n{added}")
    if not done and file.read_bytes() == before:
        return "refused"
    return "right" if file.read_bytes().decode(encoding, "replace") == f"START\n{added}{text}" else "corrupted"


if __name__ == "__main__":
    print("right/refused/corrupted, with one word, one line, and ten lines")
    for encoding in LANGUAGES:
        counts = {}
        with Toolyard(sys.argv[1]) as toolyard:
            for size, text, added in samples(encoding):
                counts.setdefault(size, Counter())[outcome(toolyard, encoding, text, added)] += 1
        print(f"{encoding:10}", *(f"{n['right']:5}/{n['refused']}/{n['corrupted']}" for n in counts.values()), sep="\t")
