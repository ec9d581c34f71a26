"""A desktop notification of a save, for those who ask for one."""

import subprocess
import sys

from mnemolog.hook_state import HookFolder

_SUBJECT = "toast"
WAIT_SECONDS = 5


def toast(hooks: HookFolder, chunks: int) -> None:
    """It shows a count and never any text, since a lock screen may display it."""
    message = f"Saved {chunks:,} new {'chunk' if chunks == 1 else 'chunks'}"
    command = ["notify-send", "mnemolog", message]
    if sys.platform == "darwin":
        command = ["osascript", "-e", f'display notification "{message}" with title "mnemolog"']
    try:
        subprocess.run(command, check=True, timeout=WAIT_SECONDS)
    except (OSError, subprocess.SubprocessError) as error:
        reason = f"saved, but cannot show a notification (hooks.desktop_toast): {error}"
        hooks.note_failure("worker", reason, subject=_SUBJECT)
    else:
        hooks.clear_failure(_SUBJECT)
