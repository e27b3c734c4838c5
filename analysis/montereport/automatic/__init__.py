"""The report that any study gets, with figures and tables chosen to suit its design.

`outline` decides which measures and comparisons the report covers. `answer`, `findings`, `design`,
`plots` and `tables` make its contents from that, and `report` joins them into the sections that
reports/automatic.qmd shows.
"""

from montereport.automatic.plots import figures
from montereport.automatic.report import Report

__all__ = ["Report", "figures"]
