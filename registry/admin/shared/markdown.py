"""A Markdown answer as HTML that hides nothing of it from a reviewer, and loads nothing."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from html import unescape
from typing import Any

import nh3
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

# Formatting may replace these characters. If any other is lost, the source is shown.
_MARKUP = set("*_~`#>|-+=:[]()<\"'.")
_PRODUCT = re.compile(r"[0-9A-Za-z)]\*+[0-9(]")  # 2*3*4 would read as 234
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak"}

_CLEANER = nh3.Cleaner(
    tags={
        *("p", "br", "hr", "h4", "h5", "h6", "blockquote", "pre", "code", "small"),
        *("ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"),
        *("em", "strong", "s", "a", "bdi", "mark"),
    },
    attributes={"*": {"dir"}, "a": {"href"}, "li": {"value"}, "mark": {"class", "title"}},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
)


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        """An address is shown as the model wrote it."""
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


# These rules would swallow text: a definition that nothing uses, `&lt;`, and a backslash.
_PARSER = _Parser("js-default", {"breaks": True}).disable(
    ["reference", "entity", "escape", "image"]
)


def rendered_markdown(source: str, marked: Callable[[str], str]) -> SafeString | None:
    """Returns None for plain text, and where formatting would lose part of the source.

    `marked` escapes a piece of text and marks the phrases in it.
    """
    blocks = _PARSER.parse(source)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    if _PRODUCT.search(source) or all(token.type in _PLAIN for token in tokens):
        return None
    numbers, link = [], Token("link_open", "a", 1)
    for token in tokens:
        if token.block and token.level == 0 and token.nesting == 1:
            token.attrSet("dir", "auto")
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 3, 6)}"  # below the page's own
        elif token.type == "list_item_open" and token.info:
            token.attrSet("value", token.info)  # or 1, 5, 9 would be counted 1, 2, 3
            numbers.append(token.info)
        elif token.type == "link_open":
            link = token
        elif token.type == "link_close" and token.markup != "autolink":
            token.meta["address"] = " ".join(map(str, link.attrs.values()))
    html = _CLEANER.clean(_PARSER.renderer.render(blocks, _PARSER.options, {"marked": marked}))
    shown = unescape(nh3.clean(html, tags=set())) + "".join(numbers)
    lost = Counter(source) - Counter(shown)
    return mark_safe(html) if all(each in _MARKUP or each.isspace() for each in lost) else None


def _rule(name: str, html: Callable[[Token, Callable[[str], str]], str]) -> None:
    def render(_: Any, tokens: Sequence[Token], index: int, __: Any, env: Any) -> str:
        return html(tokens[index], env["marked"])

    _PARSER.add_render_rule(name, render)


def _code(token: Token, marked: Callable[[str], str]) -> str:
    language = f"<small>{marked(token.info)}</small>" if token.info else ""
    return f"{language}<pre><code>{marked(token.content)}</code></pre>"


def _link_end(token: Token, _: Callable[[str], str]) -> str:
    address = token.meta.get("address")
    return f"</a> <small>(<bdi>{escape(address)}</bdi>)</small>" if address else "</a>"


_rule("text", lambda token, marked: marked(token.content))
_rule("code_inline", lambda token, marked: f"<code>{marked(token.content)}</code>")
_rule("fence", _code)
_rule("code_block", _code)
_rule("link_close", _link_end)
