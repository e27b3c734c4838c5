"""The report that any study gets, with figures and tables chosen to suit its design."""

from montereport.automatic.gallery import figures
from montereport.automatic.report import Report

__all__ = ["Report", "figures"]
