"""Read a table as people save it: CSV, TSV, parquet or a workbook."""
