"""How far a judge can be trusted: its agreement with labels, and a pass rate corrected by them."""
