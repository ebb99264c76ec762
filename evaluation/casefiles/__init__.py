"""The one reader and writer of case files, for suites, commands, the API and the admin."""

from evaluation.casefiles.columns import parse_mapping
from evaluation.casefiles.documents import load_document
from evaluation.casefiles.encoding import decode_text
from evaluation.casefiles.entries import CaseEntry
from evaluation.casefiles.problems import CaseFileError, Problem
from evaluation.casefiles.reading import cases_from_records, read_cases
from evaluation.casefiles.writing import FORMATS, write_cases

__all__ = [
    "FORMATS",
    "CaseEntry",
    "CaseFileError",
    "Problem",
    "cases_from_records",
    "decode_text",
    "load_document",
    "parse_mapping",
    "read_cases",
    "write_cases",
]
