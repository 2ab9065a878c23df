"""Every report is one document, which is rendered for a terminal, a pull request or a program."""

from nodeclass_provider.output.document import Cell, Document, Folded, Level, Line, Link, Section, Table
from nodeclass_provider.output.formats import Format, render
from nodeclass_provider.output.text import harmless

__all__ = ["Cell", "Document", "Folded", "Format", "Level", "Line", "Link", "Section", "Table", "harmless", "render"]
