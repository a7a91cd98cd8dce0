"""One description of each plot, and the ways to show it.

A plot is a function from a resolved view to a `Chart`, which is plain data (chart.py). elements.py turns a
chart into HoloViews objects for both Bokeh and Matplotlib, export.py writes those to files, live.py keeps one
up to date on a page, and `Plots` (methods/) is what users meet as `atlas.plot`. HoloViews is imported when
the first chart is turned.
"""
