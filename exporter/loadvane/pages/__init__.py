"""Self-contained HTML pages: one stylesheet, one drawing kit, and the page's own script and data."""

import base64
import hashlib
import html
from pathlib import Path

import msgspec

_HERE = Path(__file__).parent
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"


def render_page(title: str, script: Path, data: object = None) -> str:
    """The script finds `data` as DATA and fills <main> with the functions of kit.js. Nothing else may run or load."""
    code = "\n".join(path.read_text(encoding="utf-8") for path in (_HERE / "kit.js", _HERE / "chart.js", script))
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
<header><b>Loadvane</b><h1>{html.escape(title)}</h1><span id="status" role="status"></span></header>
<main></main>
<script type="application/json" id="data">{payload}</script>
<script>{code}</script>
</html>
"""
