"""One HTML file that needs no other, and runs no script."""

import base64
import io
from collections.abc import Iterable, Mapping
from html import escape

from matplotlib.figure import Figure

from pointsec_ros.offline.evaluation.tables import Table

_HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 1300px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: break-word }
h2 { font-size: 1.05em; margin: 1.6em 0 .4em }
main { display: flex; flex-wrap: wrap; column-gap: 3.5em }
section { max-width: 100%; overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; border-bottom: 1px solid #dde2e8; text-align: right }
th { background: #f2f5f8; font-weight: 600 }
tr > :first-child { text-align: left }
img { width: 100% }
</style>"""


def as_image(figure: Figure) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=100)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def page(title: str, lead: str, tables: Iterable[Table], images: Mapping[str, str]) -> str:
    parts = [_HEAD, _tag("title", title), _tag("h1", title), _tag("p", lead), "<main>"]
    for table in tables:
        names, *rows = table.cells()
        lines = ["".join(_tag("th", name) for name in names)]
        lines += ["".join(_tag("td", cell) for cell in row) for row in rows]
        body = "".join(f"<tr>{line}</tr>" for line in lines)
        parts.append(f"<section>{_tag('h2', table.title)}<table>{body}</table></section>")
    parts.append("</main>")
    parts += [
        f'{_tag("h2", name)}<img alt="{escape(name)}" src="{image}">'
        for name, image in images.items()
    ]
    return "\n".join([*parts, "</html>\n"])


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
