"""Every expected failure. A message is one line that names the cause."""


class MnemologError(Exception):
    """Base of all errors that mnemolog raises on purpose."""


class InvalidInputError(MnemologError):
    """An argument, a setting or a file's content cannot be used."""


class NotFoundError(MnemologError):
    """The named memory, fact, operation or path does not exist."""


class StorageError(MnemologError):
    """The store could not be read or written: a full disk, a permission, a held lock."""


class DamagedLogError(StorageError):
    """A segment of the log is missing or fails its checks."""


class NewerFormatError(StorageError):
    """The log holds a format or an event type that this version does not know."""


class ModelUnavailableError(MnemologError):
    """An embedding, reranking or chat model cannot be loaded or reached."""


class RerankerError(ModelUnavailableError):
    """The model that failed is the reranker, so a search by keyword alone would not help."""
