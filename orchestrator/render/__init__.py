"""A report or a running sweep as text, Markdown or HTML."""
