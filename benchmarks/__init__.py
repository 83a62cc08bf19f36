"""Speed and quality beside the peers.

`python -m benchmarks` prints the table of every feature through every interface, from `table/`.
`python -m benchmarks.NAME` prints a report: `decisions`, `drift`, `kafka`, `memory`, `quality`,
`replay`, `scrape` or `wrappers`. With `--quick`, each only shows that it runs.
"""
