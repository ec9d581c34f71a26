"""Commands that their host calls a success, though they did not run to their end.

The hosts' notices are kept together, since SpecStory and API logs hold copies of any of them.
"""

import re

from ingest.sources.values import as_dict

_BACKGROUND_FLAGS = ("run_in_background", "is_background", "isBackground", "detach")
_REACH = 2000  # characters, at each end of the output
# Each notice opens the output or closes it. One in the middle is only quoted.
_LET_GO = re.compile(
    r"\ACommand (?:moved to background \(PID|is running in background\. PID"  # Gemini CLI
    r"|was cancelled by user before"
    r"|is still running|is running in the background\."  # Cline and Roo Code
    r"|timed out after \d+ seconds\. Running in background)"
    r"|\A(?:Command is|Note: The (?:user|tool) .*? that command is)(?: now)?"  # Copilot Chat
    r" running in terminal with ID="
    r"|\A(?:Note: .*\n+)?Note: (?:Command timed out after \d+ms|The command is running in terminal"
    r"|This terminal execution was moved to the background)"
    r"|<command (?:started in (?:detached )?background"  # Copilot CLI
    r"|with \w+: \S+ (?:is still running|moved to background))[^<>]*>\s*\Z"
    r"|^Command (?:running in background|was manually backgrounded by user"  # Claude Code
    r"|.*moved to the background) with ID: .*\s*\Z"
    r"|^User aborted the command\n</\w+_metadata>\s*\Z",  # opencode
    re.MULTILINE,
)
_KILLED = re.compile(
    r"\ACommand was automatically cancelled because it exceeded the timeout"  # Gemini CLI
    r"|\AThe command was terminated after exceeding a user-configured"  # Roo Code
    r"|^\w+ tool terminated command after exceeding timeout .*\n</\w+_metadata>\s*\Z",  # opencode
    re.MULTILINE,
)


def starts_in_background(arguments: object) -> bool:
    given = as_dict(arguments)
    is_flagged = any(given.get(flag) is True for flag in _BACKGROUND_FLAGS)
    return is_flagged or given.get("mode") == "async" or given.get("waitForCompletion") is False


def failed_by_notice(output: str) -> bool | None:
    """True if it was killed for its time, None if it runs on or the user stopped it, else False."""
    ends = output if len(output) <= 2 * _REACH else output[:_REACH] + output[-_REACH:]
    return True if _KILLED.search(ends) else None if _LET_GO.search(ends) else False
