"""The plots of `Results.plot`.

`draw.draw` takes a request and chooses what it leaves open. `charts` draws measures, and
`replicates` draws single replicates. Both draw on a `canvas`, with the scales of `axes` and the
colours and markers of `palette`.
"""
