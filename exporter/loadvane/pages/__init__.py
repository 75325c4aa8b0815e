"""Self-contained HTML pages: one stylesheet, one kit, and the page's own script and data. See docs/pages.md."""

import base64
import hashlib
import html
from pathlib import Path

import msgspec

_HERE = Path(__file__).parent
_KIT = [_HERE / f"{name}.js" for name in ("dom", "format", "kit", "live", "table", "axes", "chart")]
METHODS_SCRIPT = _HERE / "methods.js"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"
_NO_WAY_BACK = "<nav></nav>"


def render_page(title: str, script: Path | list[Path], data: object = None) -> str:
    """The script finds `data` as DATA and fills <main> with the kit's functions. Nothing else may run or load."""
    kit, own = (
        "\n".join(path.read_text(encoding="utf-8") for path in paths)
        for paths in (_KIT, script if isinstance(script, list) else [script])
    )
    code = f'"use strict";\n{kit}\n{{\n{own}\n}}'  # in a block, the page's names cannot clash with the kit's
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    policy = f"{_POLICY}; script-src 'sha256-{digest}'"
    payload = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{html.escape(title)}</title>
<style>{(_HERE / "style.css").read_text(encoding="utf-8")}</style>
<header>{_NO_WAY_BACK}<b>Loadvane</b><h1>{html.escape(title)}</h1><span id="status"></span></header>
<div id="stale" role="alert"></div>
<main></main>
<footer></footer>
<script type="application/json" id="data">{payload}</script>
<script>{code}</script>
</html>
"""


def with_way_back(page: str, text: str, address: str) -> str:
    """The page with a link above its title, for a server that shows it as one of several."""
    return page.replace(_NO_WAY_BACK, f'<nav><a href="{html.escape(address)}">← {html.escape(text)}</a></nav>', 1)
