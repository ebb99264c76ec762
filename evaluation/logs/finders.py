"""What an e-mail address, a telephone or card number, an IBAN and a key look like in text."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

# In text that holds JSON or a repr, the letter of an escape such as \n may come just before.
_START = r"(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt])|(?<=\\)(?![nrt]))"
_END = r"(?![A-Za-z0-9])"
_LETTER = r"A-Za-z0-9\u00c0-\u024f\u0370-\u052f"
GAP = r"(?:[ ]?[\u2010-\u2013-][ ]?|[ ]{1,2}|[\u00a0\u202f.])"
_QUOTE = r"""\\?["'`]"""

PASSWORD_WORDS = r"passw(?:or)?[dt]|passphrase|contraseña|mot[ _]de[ _]passe|senha|пароль|密码"
KEY_WORDS = r"(?:api|access|private|account|secret)[ _-]?key|secret|token"
_PHONE_WORDS = r"""
    (?<![a-z])(?: (?:tele|cell)?phones? | mobile | cell | tel | tlf | fax | whatsapp | msisdn
        | t[eé]l[eé](?:fon|foon|phon)[a-z]* | handy(?:nummer)? | rufnummer | m[oó]vil | cel+ulare?
        | puhelin[a-z]* | my[ ]number | mein[e ]+nummer | m(?:i|on|eu|io)[ ]n[uú]m[eé]ro
        | ll[aá]mame | (?:call|ring|text|reach|contact)[ ](?:me|us) | call(?=[ ]?$) )(?![a-z])
    | wa\.me | телефон | 电话 | 電話 | 手机 | 手機 | 携帯 | 전화 | 휴대폰 | هاتف | رقمي | फ़?ोन"""
_OTHER_WORDS = r"""
    order | invoice | tracking | isbn | sku | ean | upc | serial | version | costs? | price | total
    | amount | bestell(?:ung)? | rechnungs? | commande | factur[ae] | pedido | ordine
    | 订单 | 注文"""

_EMAIL = rf"""
    {_START} (?P<value>[{_LETTER}] [{_LETTER}._%+'-]{{0,63}} (?:@|%40) (?![0-9]x\.(?:png|jpg|webp))
    (?:[{_LETTER}-]{{1,63}}\.){{1,8}} [A-Za-z\u0400-\u04ff]{{2,24}})"""
_KEY = rf"""
    (?P<value> -----BEGIN\ [A-Z ]{{0,20}}PRIVATE\ KEY----- [^-]* (?:-----END\ [A-Z ]{{1,31}}-----)?
      | {_START} (?: (?:sk|pk|rk|gsk|xai|hf|gh[pousr]|github_pat|glpat|xox[a-z]|whsec|lsv2|npm)[_-]
                     (?=[A-Za-z_-]{{0,200}}[0-9A-Z]) [A-Za-z0-9_-]{{16,}}
                   | (?:AKIA|ASIA)[A-Z0-9]{{16}} | AIza[A-Za-z0-9_-]{{30,}}
                   | (?<![_-]) (?a:eyJ[\w-]{{8,}}\.[\w-]{{8,}}\.[\w-]*) ))"""
_IS = r"(?:\\?[\"'*]){0,2} (?:[ ]{0,8}[:=]\**[ ]{0,8}|[ ]is:?[ ])"
_INNER, _LAST = r"""[^\s"'`,;&\\\[]""", r"""[^\s"'`,;&\\\[.?)}]"""
_NAMED_KEY = rf"""
    (?i:(?:{KEY_WORDS}) {_IS} (?:{_QUOTE})? | \bbearer[ ] | [?&](?:key|sig)=)
    (?P<value>(?={_INNER}{{0,80}}[0-9]) {_INNER}{{7,}} {_LAST})"""
# Unless it is in quotes, a password is told from a word by a digit or a sign inside it.
_PASSWORD = rf"""
    (?i:{PASSWORD_WORDS}) {_IS} (?:{_QUOTE} | (?={_INNER}{{0,80}}(?:[0-9]|[!@#$%^_+]\w)))
    (?P<value>{_INNER}{{3,}} {_LAST})"""
_BASIC = r"(?i:authorization\W{1,6}basic)[ ](?P<value>[A-Za-z0-9+/]{8,}=*)"
_URL_PASSWORD = r"://[^\s:/@]{0,64}:(?P<value>[^\s/@\[]{1,200})@"
_IBAN = rf"""
    {_START} (?P<value>[A-Za-z]{{2}}[0-9]{{2}}
    (?:[A-Za-z0-9]{{11,30}} | (?:{GAP}[A-Za-z0-9]{{4}}){{2,7}} (?:{GAP}[A-Za-z0-9]{{1,3}})?))
    {_END}"""
_CARD = rf"""
    {_START} (?<![0-9]\.) (?P<value>[2-6][0-9]{{3}} (?: [0-9]{{9,15}}
      | {GAP}[0-9]{{6}}{GAP}[0-9]{{4,5}} | (?:{GAP}[0-9]{{4}}){{3}} (?:{GAP}[0-9]{{3}})? ))
    {_END}"""
# A space stands for any gap, and N for any digit.
_PHONE_SHAPES = (
    r"(?:1 )?(?:\(N{3}\) ?|N{3} )N{3} N{4}|\(N{3}\) ?N{7}",  # North America
    r"\(0N{1,4}\)(?: ?N){6,9}|0 ?[1-9]N{0,3}(?: | ?/ ?)N(?: ?N){5,8}|0[1-9]N{8,9}|08N{10}",
    r"(?:\(NN\) ?|NN )9?N{4} N{4}",  # Brazil and Mexico
    r"1[3-9]N N{4} N{4}|[6-9]N{4} N{5}",  # China and India
    r"[78] ?(?:\(N{3}\) ?|N{3} )N{3} NN NN",  # Russia
    r"[5-9]NN (?:N{3} N{3}|NN NN NN)",  # Spain, Portugal and Poland
)
_NATIONAL = "|".join(_PHONE_SHAPES).replace(" ", GAP).replace("N", "[0-9]")
_NEXT_DIGIT = rf"(?:{GAP}|[ ]?\(|\)?[ ]?/[ ]?|\){GAP}?)?[0-9]"
_NUMBER_END = rf"{_END} (?![.:-][0-9]) (?![ ]?[€$£%])"
_PHONE = rf"""
    (?: {_START} (?<![0-9A-Fa-f][.,/-]) (?<![€$£]) | (?=%2B) ) (?P<value>
        (?:\+[ ]?|%2B)[1-9] (?:{_NEXT_DIGIT}){{7,14}}
      | 00[1-9] (?:[0-9]{{0,2}}{GAP}[0-9] (?:{GAP}?[0-9]){{6,11}} | [0-9]{{10,12}})
      | {_NATIONAL} ) {_NUMBER_END}"""
_ANY_NUMBER = rf"""
    {_START} (?<![0-9][.,-]) (?<![€$£])
    (?P<value>(?:\((?=[0-9]+\)))?[0-9] (?:{_NEXT_DIGIT}){{6,14}}) {_NUMBER_END}"""

_DATE = re.compile(r"\d\d?([./-])\d\d?\1(?:\d{4}|\d\d(?![./-]))\b|\d{4}-\d\d-\d\d\b|\d\d/20\d\d\b")
_AMOUNT = re.compile(r"\+?(?:[\d ]+\.\d\d?|\d{1,3}\.\d{4,7}|\d\d?([ .])\d{3}\1\d{3})")
_ISSUED = re.compile(r"2[2-7]\d{14}|3\d{13,18}|4\d{15,18}|[56]\d{12,18}")
_AFTER_PHONE = re.compile(
    rf"(?ix) (?:{_PHONE_WORDS}) (?:[^0-9]{{0,30}} | .*\[PHONE_\d+\]\W{{1,3}})$"
)
_AFTER_OTHER = re.compile(
    rf"""(?ix) (?<![a-z]) (?:{_OTHER_WORDS})
    (?:[\s"':=\#\\_{{-]|number|nummer|n[or]\.?|id|is|号|番号){{0,8}}$"""
)
_AFTER_ONE = re.compile(r"\[PHONE_\d+\][,/]$")


def plain(value: str) -> str:
    return re.sub(r"%2B|[\W_]", "", value).upper()


def _is_iban(value: str, before: str) -> bool:
    bare = plain(value)
    digits = "".join(str(int(char, 36)) for char in bare[4:] + bare[:4])
    return 15 <= len(bare) <= 34 and int(digits) % 97 == 1


def _is_card(value: str, before: str) -> bool:
    """One number in ten passes Luhn's check, so it must also begin as cards of its length do."""
    if not _ISSUED.fullmatch(bare := plain(value)):
        return False
    digits = [int(char) for char in reversed(bare)]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _could_be_phone(value: str) -> bool:
    fewest = 9 if value.startswith("0") else 7
    return len(plain(value)) >= fewest and not (_DATE.match(value) or _AMOUNT.fullmatch(value))


def _is_phone(value: str, before: str) -> bool:
    """For a number with the shape of one. An order's number may have that shape too."""
    is_other = value[0] != "+" and _AFTER_OTHER.search(before) and not _AFTER_PHONE.search(before)
    return _could_be_phone(value) and not is_other


def _is_named_phone(value: str, before: str) -> bool:
    is_named = _AFTER_PHONE.search(before) or _AFTER_ONE.search(before)
    return bool(is_named) and _could_be_phone(value) and not _AFTER_OTHER.search(before)


class Finder(NamedTuple):
    kind: str
    hint: re.Pattern[str]
    """A quick search, which spares most texts the slow one."""
    pattern: re.Pattern[str]
    accepts: Callable[[str, str], bool]
    """Is given the value, and the text just before it."""


def _finder(
    kind: str, hint: str, pattern: str, accepts: Callable[[str, str], bool] = lambda *_: True
) -> Finder:
    return Finder(kind, re.compile(hint), re.compile(pattern, re.VERBOSE), accepts)


_DIGITS = r"[0-9](?:[^0-9A-Za-z]{0,3}[0-9]){6}"
FINDERS = (
    _finder("KEY", "://", _URL_PASSWORD),
    _finder("KEY", r"[_-][\w-]{16}|-----|AKIA|ASIA|AIza|eyJ", _KEY),
    _finder("KEY", "asic ", _BASIC),
    _finder("EMAIL", "@|%40", _EMAIL),
    _finder("IBAN", r"[0-9](?<=[A-Za-z]{2}[0-9])[0-9]", _IBAN, _is_iban),
    _finder("CARD", _DIGITS, _CARD, _is_card),
    _finder("PHONE", _DIGITS, _PHONE, _is_phone),
    _finder("PHONE", _DIGITS, _ANY_NUMBER, _is_named_phone),
    _finder("KEY", "[0-9]", _NAMED_KEY, lambda value, before: not _DATE.match(value)),
    _finder("KEY", "ass|ASS|eña|enha|арол|密码", _PASSWORD),
)


def finders_of(found: Mapping[str, str]) -> list[Finder]:
    """Finds these values again where no word gives them away. `found` has the kind of each."""
    # A number is the same with its country's code or without.
    ends = {value[-9:] for value, kind in found.items() if kind == "PHONE"}
    finders = [_finder("PHONE", _DIGITS, _ANY_NUMBER, lambda value, _: plain(value)[-9:] in ends)]
    if keys := [value for value, kind in found.items() if kind == "KEY" and len(value) >= 6]:
        any_key = "|".join(map(re.escape, sorted(keys, key=len, reverse=True)))
        finders.append(_finder("KEY", "", rf"{_START} (?P<value>{any_key}) {_END}"))
    return finders
