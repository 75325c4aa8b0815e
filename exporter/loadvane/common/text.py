"""Keeping other people's text harmless where we write it."""


def printable(text: str) -> str:
    """For a terminal or a log: control characters are spelled out, so none moves the cursor or adds a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def csv_text(text: str) -> str:
    """For a CSV cell: a spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
