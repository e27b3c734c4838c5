"""The `study` command, and what it prints."""

from montestudy.cli.commands import app, main

__all__ = ["app", "main"]
