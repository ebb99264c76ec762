"""Cases: reading, editing, importing and exporting them."""
