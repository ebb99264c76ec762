"""Draws the first pages of a PDF as one picture. It reads standard input, and writes a PNG.

It runs as a process of its own, so that a damaged file can neither crash the server nor hang it.
"""

import sys
from itertools import accumulate

WIDTH, TALLEST, GAP = 1000, 2000, 40


def draw(most_pages: int) -> None:
    import pypdfium2
    from PIL import Image, ImageDraw

    document = pypdfium2.PdfDocument(sys.stdin.buffer.read())
    document.init_forms()  # or the fields of a form would be blank
    pages = []
    for number in range(min(len(document), most_pages)):
        width, height = document[number].get_size()
        pages.append(document[number].render(min(WIDTH / width, TALLEST / height)).to_pil())
    tops = [0, *accumulate(page.height + GAP for page in pages)]
    sheet = Image.new("RGB", (max(page.width for page in pages), tops[-1]), "#ddd")
    for number, page in enumerate(pages):
        sheet.paste(page, (0, tops[number]))
        label = f"Page {number + 1} of {len(document)}"
        ImageDraw.Draw(sheet).text((12, tops[number + 1] - GAP + 6), label, "black", font_size=24)
    sheet.save(sys.stdout.buffer, "PNG", compress_level=3)


if __name__ == "__main__":
    draw(int(sys.argv[1]))
