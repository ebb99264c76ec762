"""A Markdown answer as HTML that loads nothing, and whether that HTML shows all of the answer.

No rule can tell `**bold**` from `a**2 + b**2`, so the signs stay beside what they format.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from html import unescape
from typing import Any, NamedTuple

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

Marker = Callable[[str], str]
"""Escapes a piece of text and marks the phrases in it."""

_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak"}
# A cell that is not wrapped has a digit, and is short, or is one word, or has no letter.
_FIGURE = re.compile(r"(?=.*\d)(?:.{1,24}|\S+|[\W\d]+)")

_CLEANER = nh3.Cleaner(
    tags={
        *("p", "br", "h4", "h5", "h6", "blockquote", "pre", "code", "small", "span"),
        *("ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"),
        *("em", "strong", "s", "a", "bdi", "mark"),
    },
    attributes={"*": {"dir", "class"}, "a": {"href"}, "mark": {"title"}, "span": {"title"}},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
)


class Markdown(NamedTuple):
    html: SafeString
    is_whole: bool
    """Whether it shows each line of the source, character for character.

    Only blank lines, spaces at a line's end and a table's grid, which is drawn, may be missing.
    """


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        """An address is shown as the model wrote it."""
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


# These rules would swallow text: an unused definition, `&lt;`, a backslash and a line of dashes.
_PARSER = _Parser("js-default", {"breaks": True}).disable(
    ["reference", "entity", "escape", "image", "hr", "lheading"]
)


def rendered_markdown(source: str, marked: Marker) -> Markdown | None:
    """Returns None for plain text."""
    blocks = _PARSER.parse(source)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    if all(token.type in _PLAIN for token in tokens):
        return None
    _prepare(tokens)
    html = _CLEANER.clean(_PARSER.renderer.render(blocks, _PARSER.options, {"marked": marked}))
    shown, written = (
        [line for each in lines if (line := each.rstrip(" \t"))]
        for lines in (_shown_lines(html), _written_lines(source, blocks))
    )
    return Markdown(mark_safe(html), shown == written)


def _prepare(tokens: Sequence[Token]) -> None:
    signs, link = "", Token("link_open", "a", 1)
    for before, token in zip([link, *tokens], tokens, strict=False):
        is_outermost = token.block and token.level == 0 and token.nesting == 1
        if is_outermost or token.type == "list_item_open":
            token.attrSet("dir", "auto")
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 3, 6)}"  # below the page's own
        if token.type in ("heading_open", "list_item_open", "blockquote_open"):
            signs += f"{token.info}{token.markup} "
        elif token.type == "inline":
            if signs:
                token.children = [Token("sign", "", 0, markup=signs), *(token.children or ())]
            if before.tag in ("td", "th") and _FIGURE.fullmatch(token.content):
                before.attrSet("class", "whole")
            signs = ""
        elif token.type == "link_open":
            link = token
        elif token.type == "link_close":
            token.meta["address"] = " ".join(map(str, link.attrs.values()))


def _shown_lines(html: str) -> Iterator[str]:
    """The text as a browser shows it, which keeps runs of white space only in a block of code."""
    for number, part in enumerate(re.split(r"(?s)(<pre>.*?</pre>)", html)):
        for line in unescape(re.sub(r"<[^>]*>", "", part)).split("\n"):
            yield line if number % 2 else re.sub(r"[ \t\f]+", " ", line).lstrip(" ")


def _written_lines(source: str, blocks: Sequence[Token]) -> Iterator[str]:
    """The source's lines. A table's cell counts as one, and the line under its head as none."""
    tables = [range(*block.map) for block in blocks if block.type == "table_open" and block.map]
    rows = {number: number - table.start for table in tables for number in table}
    for number, line in enumerate(re.split(r"\r\n?|\n", source)):
        if number not in rows:
            yield line
        elif rows[number] != 1:
            yield from (cell.strip(" \t") for cell in line.split("|"))


def _rule(html: Callable[[Token, Marker], str], *names: str) -> None:
    def render(_: Any, tokens: Sequence[Token], index: int, __: Any, env: Any) -> str:
        return html(tokens[index], env["marked"])

    for name in names:
        _PARSER.add_render_rule(name, render)


def _sign(text: str) -> str:
    return format_html('<span class="sign">{}</span>', text)


def _code(token: Token, marked: Marker) -> str:
    code = f"<pre><code>{marked(token.content)}</code></pre>"
    if not (fence := token.markup):
        return code
    return f"<small>{fence}{marked(token.info)}</small>{code}<small>{fence}</small>\n"


def _link_start(token: Token, _: Marker) -> str:
    sign = _sign("<" if token.markup == "autolink" else "[")
    return sign + format_html('<a href="{}">', token.attrs["href"])


def _link_end(token: Token, _: Marker) -> str:
    if token.markup == "autolink":
        return f"</a>{_sign('>')}"
    return format_html("</a>{}<small>(<bdi>{}</bdi>)</small>", _sign("]"), token.meta["address"])


_rule(lambda token, marked: marked(token.content), "text")
_rule(lambda token, _: _sign(token.markup), "sign")
_rule(lambda token, _: f"{_sign(token.markup)}<{token.tag}>", "em_open", "strong_open", "s_open")
_rule(lambda t, _: f"</{t.tag}>{_sign(t.markup)}", "em_close", "strong_close", "s_close")
_rule(
    lambda t, marked: f"{_sign(t.markup)}<code>{marked(t.content)}</code>{_sign(t.markup)}",
    "code_inline",
)
_rule(_code, "fence", "code_block")
_rule(_link_start, "link_open")
_rule(_link_end, "link_close")
