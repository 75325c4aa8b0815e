"""What the commands keep between calls, so that a log that has grown is read and learned only from the change on.

An entry is used only as far as it matches the input, which is always read. So the cache never changes an answer, and
tells nobody more than the input does. The sidecar's history cannot serve here: it keeps jobs that have left the log.
"""
