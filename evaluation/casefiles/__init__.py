"""The one reader and writer of case files, for suites, commands, the API and the admin."""

from evaluation.casefiles.columns import parse_mapping
from evaluation.casefiles.documents import load_document
from evaluation.casefiles.encoding import TextFile, decode_text, encoding_notice
from evaluation.casefiles.entries import CaseEntry, CaseList
from evaluation.casefiles.problems import CaseFileError, Problem
from evaluation.casefiles.reading import (
    cases_from_records,
    matching_files,
    read_case_files,
    read_cases,
)
from evaluation.casefiles.writing import FORMATS, write_cases

__all__ = [
    "FORMATS",
    "CaseEntry",
    "CaseFileError",
    "CaseList",
    "Problem",
    "TextFile",
    "cases_from_records",
    "decode_text",
    "encoding_notice",
    "load_document",
    "matching_files",
    "parse_mapping",
    "read_case_files",
    "read_cases",
    "write_cases",
]
