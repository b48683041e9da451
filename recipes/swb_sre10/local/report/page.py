"""The report as one HTML file that needs no other."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape

from records import Corpus

from report.exhibits import FAILED, TEXT_COLUMNS, Exhibit, Row, interval
from report.remarks import SIMULATED, Remarks

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; background: #fff;
       max-width: 84rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h2 { margin-top: 2.5rem; border-bottom: 2px solid #1b1b1b; font-size: 1.25rem; }
h3 { margin: 2rem 0 .3rem; }
p { max-width: 52rem; margin: .4rem 0; }
img { display: block; width: 44rem; max-width: 100%; margin: .6rem 0; }
.simulated { background: #fff1c2; border-left: 5px solid #b57600; padding: .6rem 1rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .55rem; border-bottom: 1px solid #ddd; vertical-align: top; }
th { border-bottom-color: #1b1b1b; vertical-align: bottom; }
.text { text-align: left; }
.number { text-align: right; }
td small { display: block; color: #595959; white-space: nowrap; }
.oracle { background: #f0f0f6; }
"""


def page(corpus: Corpus, sections: Mapping[str, Sequence[Exhibit]], remarks: Remarks) -> str:
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{corpus.title}</title><style>{STYLE}</style></head>",
        f"<body><h1>{corpus.title}</h1><p>Data: {escape(corpus.source)}</p>",
        f'<p class="simulated">{SIMULATED}</p>' * corpus.simulated,
        "<p>The <i>published</i> column holds the papers' results on Switchboard and SRE10. "
        "Oracle rows are shaded.</p>",
        *_paragraphs(remarks.guide),
    ]
    if remarks.failures:
        parts += ['<h2 id="failures">What failed</h2>', *_paragraphs(remarks.failures)]
    if remarks.warnings:
        parts += ["<h2>Warnings from the recipe's steps</h2>", *_paragraphs(remarks.warnings)]
    for heading, exhibits in sections.items():
        parts += [f"<h2>{escape(heading)}</h2>", *(_exhibit(one, corpus) for one in exhibits)]
    return "\n".join([*parts, "</body></html>\n"])


def _paragraphs(texts: Sequence[str]) -> list[str]:
    return [f"<p>{escape(text)}</p>" for text in texts]


def _exhibit(exhibit: Exhibit, corpus: Corpus) -> str:
    title = escape(exhibit.title) + " (simulated)" * corpus.simulated
    body = _table(exhibit)
    if png := exhibit.images.get("png"):
        body = (
            f'<img alt="{title}" src="data:image/png;base64,{b64encode(png).decode()}">'
            f"<details><summary>The plotted values</summary>{body}</details>"
        )
    return f'<h3 id="{exhibit.name}">{title}</h3><p>{escape(exhibit.note)}</p>{body}'


def _table(exhibit: Exhibit) -> str:
    headings = exhibit.headings

    def cells(tag: str, row: Row) -> str:
        return "".join(
            f'<{tag} class="{"text" if name in TEXT_COLUMNS else "number"}">'
            f"{_content(row, name)}</{tag}>"
            for name in headings
        )

    lines = [f"<tr>{cells('th', {name: name for name in headings})}</tr>"]
    for row in exhibit.rows:
        kind = "oracle" if "oracle" in row.get("labels used", "") else "plain"
        lines.append(f'<tr class="{kind}">{cells("td", row)}</tr>')
    return '<div class="scroll"><table>' + "\n".join(lines) + "</table></div>"


def _content(row: Row, name: str) -> str:
    if row[name] == FAILED:
        return f'<a href="#failures">{FAILED}</a>'
    span = interval(row, name)
    return escape(row[name]) + (span and f" <small>{span}</small>")
