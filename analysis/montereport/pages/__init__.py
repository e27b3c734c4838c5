"""What every report is built from: Markdown, the figure style, and shared sections."""
