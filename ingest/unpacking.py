"""What reading a damaged zip or compressed stream raises. These errors share no base."""

import lzma
import sys
import zipfile
import zlib
from contextlib import suppress

UNPACKING_ERRORS: list[type[Exception]] = [zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError]

if sys.version_info >= (3, 14):
    with suppress(ImportError):  # it may be built without
        from compression.zstd import ZstdError

        UNPACKING_ERRORS.append(ZstdError)
