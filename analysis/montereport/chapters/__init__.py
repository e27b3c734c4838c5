"""The figures, tables and findings of each chapter of the book."""
