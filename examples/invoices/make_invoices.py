"""Prints the made-up invoices in scans/, and writes their right answers to cases.jsonl."""

import json
from datetime import date
from pathlib import Path

from dots import printed

INVOICES = [
    (
        ("17", "ALDER CYCLE PARTS", date(2026, 4, 3), "%d/%m/%Y"),
        [("SADDLE", 1, 42.5), ("INNER TUBE", 4, 6.2), ("BELL", 2, 7.0)],
    ),
    (
        ("18", "NORTH QUAY PAPER", date(2026, 2, 11), "%d %b %Y"),
        [("ENVELOPES", 10, 3.15), ("INK", 2, 18.0), ("STAPLES", 5, 1.4), ("DISCOUNT", 1, -5.0)],
    ),
    (
        ("19", "FERN LANE BAKERY", date(2026, 3, 9), "%Y-%m-%d"),
        [("RYE LOAF", 12, 3.8), ("SEED ROLL", 40, 0.65)],
    ),
]

folder = Path(__file__).parent
(folder / "scans").mkdir(exist_ok=True)
cases = []
for (number, seller, day, spelling), items in INVOICES:
    total = round(sum(quantity * price for _, quantity, price in items), 2)
    lines = [seller, f"INVOICE {number}", f"DATE: {day.strftime(spelling).upper()}", ""]
    lines += [f"{'ITEM':<16}{'QTY':>4}{'PRICE':>9}", "-" * 29]
    lines += [f"{name:<16}{quantity:>4}{price:>9.2f}" for name, quantity, price in items]
    lines += ["-" * 29, f"TOTAL:{total:>23.2f}"]
    (folder / "scans" / f"{number}.png").write_bytes(printed("\n".join(lines)))
    records = [dict(zip(("name", "quantity", "price"), item, strict=True)) for item in items]
    reference = {"date": day.isoformat(), "total": total, "items": records}
    case = {"name": f"invoice {number}", "attachments": [f"scans/{number}.png"]}
    cases.append(json.dumps(case | {"reference": reference}) + "\n")
(folder / "cases.jsonl").write_text("".join(cases))
