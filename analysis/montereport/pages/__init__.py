"""What every report is built from: its figures, their style, and the shared sections."""
