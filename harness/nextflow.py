"""Reads our Nextflow config as Nextflow would. Any line outside the little syntax that we write is an error."""

import re

UNITS = {"MB": 2**20, "GB": 2**30, "min": 60, "h": 3600}
_AMOUNT = r"([1-9]\d*)\.(MB|GB|min|h)"
_SELECTOR = re.compile(r"withName: '((?:[^'\\]|\\\\)*)' \{")
_CLOSURE = re.compile(rf"(memory|time) = \{{ task\.attempt == 1 \? {_AMOUNT} : {_AMOUNT} \* \(task\.attempt - 1\) \}}")


class Config:
    def __init__(self, text):
        self.blocks, self.max_retries = [], None
        for whole_line in text.splitlines():
            line = whole_line.partition("//")[0].strip()
            if match := _SELECTOR.fullmatch(line):
                pattern = re.sub(r"\\\\x\{(\w+)\}", lambda code: re.escape(chr(int(code[1], 16))), match[1])
                self.blocks.append((re.compile(pattern), {}))
            elif match := _CLOSURE.fullmatch(line):
                self.blocks[-1][1][match[1]] = (int(match[2]) * UNITS[match[3]], int(match[4]) * UNITS[match[5]])
            elif match := re.fullmatch(r"maxRetries = (\d+)", line):
                self.max_retries = int(match[1])
            elif line not in ("", "process {", "}"):
                raise ValueError(f"unexpected line in the config: {whole_line}")

    def request(self, process, directive, attempt=1):
        """In bytes or seconds, or None where the pipeline's own directive stays."""
        found = None
        for name in (process.rpartition(":")[2], process):  # a match of the full name ranks higher
            for pattern, directives in self.blocks:
                if pattern.fullmatch(name):
                    found = directives.get(directive, found)
        return found and (found[0] if attempt == 1 else found[1] * (attempt - 1))
