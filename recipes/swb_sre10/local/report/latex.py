"""The tables as LaTeX floats, and a document that holds them and the figures."""

import re
from collections.abc import Iterator, Mapping, Sequence

from records import Corpus

from report.exhibits import FAILED, TEXT_COLUMNS, Exhibit, Row, interval
from report.remarks import INTERVALS, SIMULATED, Remarks

ESCAPES = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",  # or \\ and \item would read it as their option
    "]": "{]}",
}
# pdfLaTeX stops at a character that its fonts lack. Every font encoding has these.
PRINTABLE = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
# The labels become headings inside the table, and a paper cites others' results itself.
LEFT_OUT = ("labels used", "published")
FIT_TO_LINE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\renewenvironment{table*}[1][]{\begin{table}[!htbp]}{\end{table}}  % one column here
\raggedright
\begin{document}"""


def escape(text: str) -> str:
    def shown(sign: str) -> str:
        return ESCAPES.get(sign, sign) if PRINTABLE.match(sign) else f"(U+{ord(sign):04X})"

    return re.sub("-(?=-)", "-{}", "".join(map(shown, text)))  # -- would become a dash


def table(exhibit: Exhibit, corpus: Corpus) -> str:
    headings = [name for name in exhibit.headings if name not in LEFT_OUT]
    alignment = "".join("l" if name in TEXT_COLUMNS else "r" for name in headings)
    legend = [exhibit.note]
    if any(interval(row, name) for row in exhibit.rows for name in headings):
        legend.append(INTERVALS)
    if any(FAILED in row.values() for row in exhibit.rows):
        legend.append("Failed: the system gave no usable clusters or model on this data.")
    return _lines(
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table*}[tp]",
        r"\centering",
        _caption(exhibit, corpus, "tab", " ".join(legend)),
        r"\smallskip\small\setlength{\tabcolsep}{4pt}",
        FIT_TO_LINE,
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _row([escape(name) for name in headings]),
        *_body(exhibit.rows, headings),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    )


def document(corpus: Corpus, sections: Mapping[str, Sequence[Exhibit]], remarks: Remarks) -> str:
    lines = [PREAMBLE, rf"\section*{{{corpus.title}}}"]
    opening = [f"Data: {corpus.label}.", *[SIMULATED] * corpus.simulated, *remarks.guide]
    lines += [f"{escape(text)}\n" for text in opening]
    for heading, texts in (("What failed", remarks.failures), ("Warnings", remarks.warnings)):
        if texts:
            lines += [rf"\subsection*{{{heading}}}", *(f"{escape(text)}\n" for text in texts)]
    for heading, exhibits in sections.items():
        lines += [r"\clearpage", rf"\subsection*{{{escape(heading)}}}"]
        lines += [_figure(e, corpus) if e.images else rf"\input{{{e.name}}}" for e in exhibits]
    return _lines(*lines, r"\end{document}")


def _figure(exhibit: Exhibit, corpus: Corpus) -> str:
    return _lines(
        r"\begin{figure}[!htbp]",
        r"\centering",
        rf"\includegraphics{{{exhibit.name}}}",
        _caption(exhibit, corpus, "fig", exhibit.note),
        r"\end{figure}",
    )


def _caption(exhibit: Exhibit, corpus: Corpus, kind: str, legend: str) -> str:
    title = exhibit.title.rpartition(": ")[2]  # LaTeX numbers it
    text = f"{title[0].upper()}{title[1:]}. Data: {corpus.label}. {legend}"
    return rf"\caption{{{escape(text)}}}\label{{{kind}:{exhibit.name}}}"


def _body(rows: Sequence[Row], headings: Sequence[str]) -> Iterator[str]:
    kinds = dict.fromkeys(row.get("labels used") for row in rows)
    for labels in sorted(kinds, key=lambda kind: kind != "none"):
        yield r"\midrule"
        if labels:
            yield _row([rf"\multicolumn{{{len(headings)}}}{{l}}{{\emph{{Labels used: {labels}}}}}"])
        for row in rows:
            if row.get("labels used") == labels:
                yield _row([_value(row[name]) for name in headings])
                if any(spans := [_value(interval(row, name)) for name in headings]):
                    yield _row([span and rf"\scriptsize {span}" for span in spans])


def _value(text: str) -> str:
    return re.sub(r"(?<!\w)-(?=\d)", "$-$", escape(text))


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _lines(*lines: str) -> str:
    return "\n".join(lines) + "\n"
