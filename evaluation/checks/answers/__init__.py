"""Reads answers out of prose. A run loads this package only for a check that needs it.

A `judge` check uses `verdicts`, and a `finalAnswer` check uses `answer_key`. Behind the latter,
`extraction` has `statements` find the final statement, and gives it to the reader of `numbers`,
`choices` or `labels`. These share the words in `cues`. Mathematics is found by `spans`, parsed by
`formulas` and compared by `quantities`.
"""
