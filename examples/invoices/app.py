"""Extracts an invoice's date, total and line items from its image."""

import base64
import re

from dots import read

ITEM = r"(?m)^(\w[\w ]*?) +(\d+) +(-?\d+\.\d\d)$"


def extract(case: dict) -> dict:
    text = read(base64.b64decode(case["attachments"][0]["data"]))
    return {
        "date": re.search(r"DATE: (.+)", text)[1],
        "total": float(re.search(r"TOTAL: +(\S+)", text)[1]),
        "items": [
            {"name": name, "quantity": int(quantity), "price": float(price)}
            for name, quantity, price in re.findall(ITEM, text)
        ],
    }
