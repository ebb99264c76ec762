import io

import openpyxl
import pytest

from evaluation.casefiles import CaseFileError, read_cases
from evaluation.cases.case import rubric_version


def read(content, filename="cases.csv", **options):
    data = content.encode() if isinstance(content, str) else content
    return read_cases(data, filename=filename, **options)


def refused(content, filename="cases.csv", **options):
    with pytest.raises(CaseFileError) as caught:
        read(content, filename, **options)
    return caught.value


def places(error):
    return [(problem.row, problem.column) for problem in error.problems]


def identities(entries):
    return [(e.case.name, e.case.input_digest, e.case.checks_digest) for e in entries]


def version(entries):
    return rubric_version(identities(entries))


def workbook(rows, edit=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if edit:
        edit(book.active)
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()
