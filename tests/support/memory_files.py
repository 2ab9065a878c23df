"""The files protocol over a dict."""

from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import NodeClassError


class MemoryFiles:
    def __init__(self, texts=None):
        self._texts = texts or {}

    def text(self, path, *, field):
        if path not in self._texts:
            raise NodeClassError.of(field, f"{path} does not exist", "Check the path.", code="file-missing")
        return self._texts[path]

    def documents(self, path, *, field):
        return load_documents(self.text(path, field=field), source=path, field=field)
