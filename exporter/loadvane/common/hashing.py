"""A hash of text that is the same in every process and release, so that it can be stored."""

from hashlib import blake2b


def key_of(text: str) -> int:
    """A signed 64-bit number, which is what SQLite holds."""
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True)
