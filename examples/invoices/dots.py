"""A dot-matrix printer that writes PNG files, and a reader of its pages. They need no library."""

import struct
import zlib

DOT, WIDTH, HEIGHT = 3, 6, 10
"""A dot's size in pixels, and a character's size in dots."""

# Each character is five columns of dots, and each column is a byte whose lowest bit is the top.
FONT = {
    glyph[0]: bytes.fromhex(glyph[1:])
    for glyph in """
    03e5149453e 100427f4000 24261514946 32141454b31 41814127f10 52745454539 63c4a494930
    70171090503 83649494936 9064949291e A7e0909097e B7f49494936 C3e41414122 D7f4141221c
    E7f49494941 F7f09090901 G3e4149497a H7f0808087f I00417f4100 J2040413f01 K7f08142241
    L7f40404040 M7f020c027f N7f0408107f O3e4141413e P7f09090906 Q3e4151215e R7f09192946
    S4649494931 T01017f0101 U3f4040403f V1f2040201f W3f4038403f X6314081463 Y0708700807
    Z6151494543 .0060600000 -0808080808 /2010080402 :0036360000
    """.split()  # noqa: SIM905
} | {" ": bytes(5)}


def printed(text: str) -> bytes:
    """Gives a PNG of the text, in shades of grey and with a margin."""
    lines = ["", *(f"  {line}  " for line in text.splitlines()), ""]
    columns, rows = max(map(len, lines)), []
    for line in lines:
        dots = b"".join(FONT[character] + b"\0" for character in line.ljust(columns))
        for y in range(HEIGHT):
            rows += [b"".join((b"\0" if dot >> y & 1 else b"\xff") * DOT for dot in dots)] * DOT
    header = struct.pack(">IIBBBBB", len(rows[0]), len(rows), 8, 0, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows), 9)
    chunks = (b"IHDR" + header, b"IDAT" + pixels, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def read(png: bytes) -> str:
    """Gives the text on a page that `printed` made."""
    width, height = struct.unpack(">II", png[16:24])
    pixels = zlib.decompress(png[41:-16])
    characters = {dots: character for character, dots in FONT.items()}

    def column(x: int, top: int) -> int:
        return sum((pixels[(top + y * DOT) * (width + 1) + 1 + x] == 0) << y for y in range(7))

    lines = (
        "".join(
            characters.get(bytes(column(left + x * DOT, top) for x in range(5)), "?")
            for left in range(0, width, WIDTH * DOT)
        )
        for top in range(0, height, HEIGHT * DOT)
    )
    return "\n".join(line.strip() for line in lines)
