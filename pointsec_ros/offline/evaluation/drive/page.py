"""One HTML file that needs no other, and runs no script."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from matplotlib.figure import Figure

from pointsec_ros.offline.evaluation.tables import Table

_HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 1400px;
  margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h1 { margin-bottom: 0 }
header > p { max-width: none }
h2 { margin: 2em 0 .3em; border-bottom: 2px solid #dde2e8 }
h3 { font-size: 1.05em; margin: 1.2em 0 .2em }
p { margin: .2em 0 .6em; max-width: 60em; color: #49535f }
header > div, article { display: grid; gap: 1em 1.2em;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 15em), 1fr)) }
article { gap: .5em 3em; grid-template-columns: repeat(auto-fit, minmax(min(100%, 36em), 1fr)) }
aside { padding: .8em 1em; border-left: 6px solid #b7791f; background: #fdf6e7 }
aside.good { border-color: #25804a; background: #eef8f1 }
aside.bad { border-color: #c53030; background: #fdeeee }
aside h3 { margin: 0; font-size: 1em; font-weight: 400 }
aside strong { font-size: 1.35em }
section { overflow-x: auto }
figure { margin: 0; grid-column: 1 / -1 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; border-bottom: 1px solid #dde2e8; text-align: right }
th { background: #f2f5f8; font-weight: 600 }
tr > :first-child { text-align: left; white-space: nowrap }
img { width: 100% }
</style>"""
_TONES = {True: "good", False: "bad", None: "open"}


@dataclass(frozen=True)
class Finding:
    """One line of the verdict."""

    question: str
    good: bool | None  # None where it is neither, or is not known
    answer: str
    detail: str

    def __str__(self) -> str:
        return f"{self.question} {self.answer} {self.detail}"


@dataclass(frozen=True)
class Section:
    table: Table
    explanation: str


@dataclass(frozen=True)
class Picture:
    title: str
    explanation: str
    png: bytes

    @classmethod
    def of(cls, title: str, explanation: str, figure: Figure) -> "Picture":
        figure.savefig(png := io.BytesIO(), format="png", dpi=100)
        return cls(title, explanation, png.getvalue())


Chapters = Mapping[str, Sequence[Section | Picture]]


def page(title: str, lead: str, verdict: Iterable[Finding], chapters: Chapters) -> str:
    parts = [_HEAD, _tag("title", title), "<header>", _tag("h1", title), _tag("p", lead), "<div>"]
    parts += [*map(_card, verdict), "</div></header>"]
    for heading, contents in chapters.items():
        if contents:
            shown = (_table(c) if isinstance(c, Section) else _picture(c) for c in contents)
            parts += [_tag("h2", heading), "<article>", *shown, "</article>"]
    return "\n".join([*parts, "</html>\n"])


def _card(finding: Finding) -> str:
    body = _tag("h3", finding.question) + _tag("strong", finding.answer) + _tag("p", finding.detail)
    return f'<aside class="{_TONES[finding.good]}">{body}</aside>'


def _table(section: Section) -> str:
    names, *rows = section.table.cells()
    lines = ["".join(_tag("th", name) for name in names)]
    lines += ["".join(_tag("td", cell) for cell in row) for row in rows]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    words = _tag("h3", section.table.title) + _tag("p", section.explanation)
    return f"<section>{words}<table>{body}</table></section>"


def _picture(picture: Picture) -> str:
    source = f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"
    words = _tag("h3", picture.title) + _tag("p", picture.explanation)
    return f'<figure>{words}<img alt="{escape(picture.title)}" src="{source}"></figure>'


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
