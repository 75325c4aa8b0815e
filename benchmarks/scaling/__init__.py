"""Each command and endpoint on a tenth of its usual input, on the usual input, and on ten times that.

Name some rows, or their first words, to run only those: python -m benchmarks.scaling fit "jobs serve"
"""
