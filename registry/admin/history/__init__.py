"""Read-only lists of revisions, answers, results, judge verdicts and workers."""
