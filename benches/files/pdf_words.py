"""Usage: pdf_words.py BINARY FOLDER

Reads every page of every PDF beneath the folder, and prints the share of pdftotext's words that Read
shows too. A word is a run of letters and digits, or one Chinese or Japanese character. Order is ignored.
"""

import re
import shutil
import subprocess
import sys
import unicodedata
from collections import Counter
from pathlib import Path

from driver import Toolyard

WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
OUR_REMARKS = re.compile(r"^(--- Page \d+ of \d+ ---|\[This page .*|No text was found.*)$", re.M)


def words(text):
    # pdftotext joins a word that is hyphenated at the end of a line.
    return Counter(WORD.findall(unicodedata.normalize("NFKC", re.sub(r"-\n", "", text))))


def both_texts(toolyard, path):
    peer = subprocess.run(["pdftotext", path, "-"], capture_output=True).stdout.decode(errors="replace")
    shutil.copy(path, toolyard.folder / path.name)
    pages = [toolyard.call("Read", file_path=path.name, pages=str(n + 1)) for n in range(peer.count("\f"))]
    return peer, OUR_REMARKS.sub("", "\n".join(text for done, text in pages if done))


if __name__ == "__main__":
    shares, kept, total = [], 0, 0
    paths = sorted(Path(sys.argv[2]).rglob("*.pdf"))
    with Toolyard(sys.argv[1]) as toolyard:
        for path in paths:
            wanted, ours = map(words, both_texts(toolyard, path))
            if not wanted:
                continue
            shared = (wanted & ours).total()
            shares.append(shared / wanted.total())
            kept += shared
            total += wanted.total()
            if shares[-1] < 0.99:
                print(f"{shares[-1]:6.1%} of {wanted.total():6} {path.name}, lost:", *list(wanted - ours)[:12])
    print(f"{len(shares)} of {len(paths)} files have text. Kept: {kept / total:.1%} of {total} words,", end=" ")
    print(f"{sum(shares) / len(shares):.1%} of the mean file.", end=" ")
    print(f"{shares.count(0)} files gave none, and {sum(share < 0.9 for share in shares)} under 90%.")
