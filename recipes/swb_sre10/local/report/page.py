"""The report as one HTML file that needs no other."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape

from records import Corpus

from report.exhibits import Exhibit, Row

TEXT_COLUMNS = ("system", "labels used", "published", "note", "count", "rule")
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; background: #fff;
       max-width: 84rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h2 { margin-top: 2.5rem; border-bottom: 2px solid #1b1b1b; }
h3 { margin: 2rem 0 .3rem; }
p { max-width: 52rem; margin: .4rem 0; }
img { width: 52rem; max-width: 100%; }
.simulated { background: #fff1c2; border-left: 5px solid #b57600; padding: .6rem 1rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .55rem; border-bottom: 1px solid #ddd; text-align: right; }
th { border-bottom-color: #1b1b1b; white-space: nowrap; }
.text { text-align: left; }
.oracle { background: #f0f0f6; }
.reason td { color: #9c2500; font-size: 13px; padding: 0 .55rem .3rem 2rem; }
tr:has(+ .reason) td { border-bottom: none; }
"""


def page(corpus: Corpus, sections: Mapping[str, Sequence[Exhibit]]) -> str:
    title = "Unsupervised PLDA adaptation" + " on SIMULATED data" * corpus.simulated
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{STYLE}</style></head><body><h1>{title}</h1>",
        f"<p>Data: {escape(corpus.source)}</p>",
    ]
    if corpus.simulated:
        parts.append(
            '<p class="simulated">These results come from random vectors, not speech. They do '
            "not reproduce the papers' numbers, and cannot confirm or refute them.</p>"
        )
    parts.append(
        "<p>The <i>published</i> column holds the papers' results on Switchboard and SRE10. "
        "Shaded rows are <b>oracle</b> rows: true labels chose their alpha or their number of "
        "clusters, so no user can expect them. Alpha is always the weight of the in-domain "
        "parameters.</p>"
    )
    for heading, exhibits in sections.items():
        parts += [f"<h2>{escape(heading)}</h2>", *(_exhibit(one, corpus) for one in exhibits)]
    return "\n".join([*parts, "</body></html>\n"])


def _exhibit(exhibit: Exhibit, corpus: Corpus) -> str:
    title = escape(exhibit.title) + " (simulated)" * corpus.simulated
    body = _table(exhibit)
    if exhibit.png:
        body = (
            f'<img alt="{title}" src="data:image/png;base64,{b64encode(exhibit.png).decode()}">'
            f"<details><summary>The plotted values</summary>{body}</details>"
        )
    return f'<h3 id="{exhibit.name}">{title}</h3><p>{escape(exhibit.note)}</p>{body}'


def _table(exhibit: Exhibit) -> str:
    headings = [name for name in exhibit.headings if name != "note"]

    def cells(tag: str, row: Row) -> str:
        return "".join(
            f'<{tag} class="{"text" if name in TEXT_COLUMNS else "number"}">'
            f"{escape(row[name])}</{tag}>"
            for name in headings
        )

    lines = [f"<tr>{cells('th', {name: name for name in headings})}</tr>"]
    for row in exhibit.rows:
        kind = "oracle" if "oracle" in row.get("labels used", "") else "plain"
        lines.append(f'<tr class="{kind}">{cells("td", row)}</tr>')
        if note := row.get("note"):
            reason = f'<td class="text" colspan="{len(headings)}">{escape(note)}</td>'
            lines.append(f'<tr class="reason {kind}">{reason}</tr>')
    return '<div class="scroll"><table>' + "\n".join(lines) + "</table></div>"
