"""A naive tree learner that follows docs/algorithms.md and shares no code with forestrs.

`model`, `criteria`, `bins`, `splits`, `missing`, `grow` and `prune` are the learner. `cases` draws
tables, and `compare`, the only module that imports forestrs, sets the two side by side.
"""
