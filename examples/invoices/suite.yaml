name: invoices
extends: checks.yaml
provider: PYTHON
function: app.py:extract
